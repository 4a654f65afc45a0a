import { createPrivateKey, createPublicKey, type KeyObject, X509Certificate } from 'node:crypto';
import { unlessThrows } from '../../system/errors.ts';
import { shown } from '../text.ts';
import type { FileSet, PlacedFile } from './files.ts';
import type { Findings } from './findings.ts';

const mostCertificates = 16;

/** kubeadm or etcdadm loads these files, so they must be PEM. Other files are written as they are. */
const loaded =
  /^\/var\/lib\/(?:kubeadm|etcd)\/pki\/(?:ca|etcd\/ca|front-proxy-ca|sa|(?:api)?server-etcd-client)\.(?:crt|key|pub)$/;

export function checkKeyPairs(files: FileSet, findings: Findings): void {
  const parse = <Key>(path: string, wanted: string, read: (pem: string) => Key | undefined): Key | undefined => {
    const file = files.get(path);
    const pem = file?.content.toString('latin1').trim();
    // With external etcd, the user-data has the etcd CA's certificate and an empty file for its key.
    if (!file || !pem) return undefined;
    const key = read(pem);
    if (key) return key;
    const seen = `${shown(file.path)} holds no readable ${wanted}.`;
    if (loaded.test(path)) findings.refuse('key-pair-unreadable', file.place, seen);
    else if (path.includes('/pki/')) findings.warn('key-pair-unreadable', file.place, seen);
    return undefined;
  };
  for (const [path, file] of files) {
    if (!/\.(?:crt|pub)$/.test(path) || (path.endsWith('.pub') && !path.endsWith('/sa.pub'))) continue;
    const keyPath = keyPathOf(path);
    const publicKeys = parse(path, path.endsWith('.pub') ? 'public key' : 'certificate', readPublicKeys);
    const own = parse(keyPath, 'private key', (pem) => unlessThrows(() => der(createPublicKey(createPrivateKey(pem)))));
    const keyFile = files.get(keyPath);
    if (publicKeys && own && keyFile && !publicKeys.includes(own)) refuseMismatch(keyFile, file, findings);
  }
}

/** The path of a certificate's private key. EKS Anywhere pairs server-etcd-client.crt with apiserver-etcd-client.key. */
function keyPathOf(certificatePath: string): string {
  return certificatePath.replace(/\/server-etcd-client\.crt$/, '/apiserver-etcd-client.crt').replace(/\w+$/, 'key');
}

function refuseMismatch(key: PlacedFile, certificate: PlacedFile, findings: Findings): void {
  findings.refuse('key-mismatch', key.place, `${shown(key.path)} is not the key of ${shown(certificate.path)}.`);
}

function pemBlocks(pem: string): string[] {
  return pem.match(/-----BEGIN [A-Z ]{1,20}-----[^-]+-----END [A-Z ]{1,20}-----/g)?.slice(0, mostCertificates) ?? [];
}

/** Reads every certificate of a bundle. While a CA is rotated, the private key may belong to any of them. */
function readPublicKeys(pem: string): string[] | undefined {
  const keys = pemBlocks(pem).flatMap((block) => unlessThrows(() => der(createPublicKey(`${block}\n`))) ?? []);
  return keys.length > 0 ? keys : undefined;
}

export function holdsCertificate(pem: string): boolean {
  return pemBlocks(pem).some((block) => unlessThrows(() => new X509Certificate(`${block}\n`)));
}

function der(key: KeyObject): string {
  return key.export({ type: 'spki', format: 'der' }).toString('base64');
}
