import { createPrivateKey, createPublicKey, X509Certificate } from 'node:crypto';
import { unlessThrows } from './errors.ts';

export function parseCertificate(pem: string | undefined): X509Certificate | undefined {
  return pem ? unlessThrows(() => new X509Certificate(pem)) : undefined;
}

/** Whether the key belongs to the certificate, or to the public key. */
export function isKeyPair(publicPem: string | undefined, keyPem: string | undefined): boolean {
  if (!publicPem || !keyPem) return false;
  return unlessThrows(() => createPublicKey(publicPem).equals(createPublicKey(createPrivateKey(keyPem)))) ?? false;
}

export function namesAddress(pem: string | undefined, address: string): boolean {
  return parseCertificate(pem)?.checkIP(address) !== undefined;
}
