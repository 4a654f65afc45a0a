import { createHash, generateKeyPair, X509Certificate } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { execa } from 'execa';
import { writeFiles } from '../parts/debian.ts';

export interface Pair {
  cert: string;
  key: string;
}

export interface CertificateOptions {
  /** As in `/O=system:masters/CN=admin`. */
  subject: string;
  /** Without one, the result is a self-signed CA. */
  issuer?: Pair;
  key?: string;
  /** As in `DNS:node-1,IP:10.77.0.11`. */
  altNames?: string;
  notBefore?: Date;
  notAfter?: Date;
}

/** What Cluster API generates for a cluster, and the lab's own credentials. */
export type Pki = Record<
  'ca' | 'etcdCa' | 'frontProxyCa' | 'serviceAccount' | 'admin' | 'etcdClient' | 'kubelet',
  Pair
>;

const generate = promisify(generateKeyPair);
const stamp = (date: Date) => `${date.toISOString().replace(/\D/g, '').slice(0, 14)}Z`;

/** Returns the public key as `cert`, the way Cluster API keeps the service account's pair. */
async function rsaPair(): Promise<Pair> {
  const { publicKey, privateKey } = await generate('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs1', format: 'pem' },
  });
  return { cert: publicKey, key: privateKey };
}

/** Generating one costs next to nothing, unlike an RSA key. */
async function ecKey(): Promise<string> {
  const { privateKey } = await generate('ec', { namedCurve: 'P-256' });
  return privateKey.export({ type: 'sec1', format: 'pem' }).toString();
}

export async function issue(scratch: string, options: CertificateOptions): Promise<Pair> {
  const { subject, issuer, altNames } = options;
  const { notBefore = new Date(Date.now() - 300_000), notAfter = new Date(Date.now() + 3650 * 86_400_000) } = options;
  const key = options.key ?? (await rsaPair()).key;
  const extensions = issuer
    ? ['keyUsage=critical,digitalSignature,keyEncipherment', 'extendedKeyUsage=clientAuth,serverAuth']
    : ['keyUsage=critical,digitalSignature,keyEncipherment,keyCertSign', 'basicConstraints=critical,CA:true,pathlen:0'];
  const config = [
    ...['[ca]', 'default_ca=lab', '[lab]', 'database=index', 'new_certs_dir=.', 'rand_serial=yes', 'default_md=sha256'],
    ...['policy=names', 'x509_extensions=extensions', '[names]', 'organizationName=optional', 'commonName=supplied'],
    ...['[extensions]', ...extensions, altNames ? `subjectAltName=${altNames}` : ''],
  ];
  const cwd = await mkdtemp(join(scratch, 'openssl-'));
  await writeFiles(cwd, {
    config: config.join('\n'),
    index: '',
    key,
    signer: issuer?.key ?? key,
    issuer: issuer?.cert ?? '',
  });
  await execa('openssl', ['req', '-new', '-key', 'key', '-subj', subject, '-out', 'request'], { cwd });
  // Of openssl's commands, only `ca` takes a start date.
  const sign = ['ca', '-batch', '-notext', '-config', 'config', '-in', 'request', '-keyfile', 'signer'];
  const dates = ['-startdate', stamp(notBefore), '-enddate', stamp(notAfter)];
  const { stdout } = await execa('openssl', [...sign, ...dates, ...(issuer ? ['-cert', 'issuer'] : ['-selfsign'])], {
    cwd,
  });
  await rm(cwd, { recursive: true });
  return { cert: `${stdout}\n`, key };
}

export async function createPki(scratch: string): Promise<Pki> {
  const authority = () => issue(scratch, { subject: '/CN=kubernetes' });
  const [ca, etcdCa, frontProxyCa, serviceAccount] = await Promise.all([
    authority(),
    authority(),
    authority(),
    rsaPair(),
  ]);
  const leaf = async (issuer: Pair, subject: string) => issue(scratch, { issuer, subject, key: await ecKey() });
  const [admin, etcdClient, kubelet] = await Promise.all([
    leaf(ca, '/O=system:masters/CN=lab-admin'),
    leaf(etcdCa, '/O=system:masters/CN=kube-apiserver-etcd-client'),
    leaf(ca, '/CN=kubelet'),
  ]);
  return { ca, etcdCa, frontProxyCa, serviceAccount, admin, etcdClient, kubelet };
}

export function discoveryHash(ca: Pair): string {
  const publicKey = new X509Certificate(ca.cert).publicKey.export({ type: 'spki', format: 'der' });
  return `sha256:${createHash('sha256').update(publicKey).digest('hex')}`;
}
