import { createPrivateKey, createPublicKey, type KeyObject, X509Certificate } from 'node:crypto';
import { unlessThrows } from '../../system/errors.ts';
import { shown } from '../text.ts';
import { type FileEntry, type FileSet, realPath } from './files.ts';

const mostCertificates = 16;

/** kubeadm or etcdadm loads these files, so they must be PEM. Other files are written as they are. */
const loaded =
  /^\/var\/lib\/(?:kubeadm|etcd)\/pki\/(?:ca|etcd\/ca|front-proxy-ca|sa|(?:api)?server-etcd-client)\.(?:crt|key|pub)$/;

export function checkKeyPairs(files: FileSet): void {
  for (const [path, certificate] of files) {
    if (!path.endsWith('.crt') && !path.endsWith('/sa.pub')) continue;
    // EKS Anywhere pairs server-etcd-client.crt with apiserver-etcd-client.key.
    const partner = path.replace(/\/server-etcd-client\.crt$/, '/apiserver-etcd-client.crt');
    const key = files.get(partner.replace(/\w+$/, 'key'));
    const publicKeys = readPem(certificate, path.endsWith('.pub') ? 'public key' : 'certificate', publicKeysIn);
    const own = key && readPem(key, 'private key', (pem) => publicKeyOf(createPrivateKey(pem)));
    // While a CA is rotated, its file has two certificates, and the private key may belong to either.
    if (!own || !publicKeys || publicKeys.includes(own)) continue;
    key.entry.refuse('key-mismatch', `${shown(key.path)} is not the key of ${shown(certificate.path)}.`);
  }
}

function readPem<Key>(
  { path, content, entry }: FileEntry,
  wanted: string,
  read: (pem: string) => Key,
): Key | undefined {
  const pem = content.toString('latin1').trim();
  // With external etcd, the user-data has the etcd CA's certificate and an empty file for its key.
  if (!pem) return undefined;
  const key = unlessThrows(() => read(pem));
  const seen = `${shown(path)} holds no readable ${wanted}.`;
  if (!key && loaded.test(realPath(path))) entry.refuse('key-pair-unreadable', seen);
  else if (!key && path.includes('/pki/')) entry.warn(seen, undefined, 'key-pair-unreadable');
  return key;
}

function pemBlocks(pem: string): string[] {
  return pem.match(/-----BEGIN [A-Z ]{1,20}-----[^-]+-----END [A-Z ]{1,20}-----/g)?.slice(0, mostCertificates) ?? [];
}

function publicKeysIn(pem: string): string[] | undefined {
  const keys = pemBlocks(pem).flatMap((block) => unlessThrows(() => publicKeyOf(`${block}\n`)) ?? []);
  return keys.length > 0 ? keys : undefined;
}

export function holdsCertificate(pem: string): boolean {
  return pemBlocks(pem).some((block) => unlessThrows(() => new X509Certificate(`${block}\n`)));
}

function publicKeyOf(source: string | KeyObject): string {
  return createPublicKey(source).export({ type: 'spki', format: 'der' }).toString('base64');
}
