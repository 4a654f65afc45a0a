import { generateKeyPairSync } from 'node:crypto';
import { tmpdir } from 'node:os';
import { issue } from '../../lab/cluster/pki.ts';

export const address = '10.0.0.12';

const newKey = () =>
  generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'sec1', format: 'pem' });

export const makePair = (options = {}) => issue(tmpdir(), { subject: '/CN=test', key: newKey(), ...options });

export const ca = await makePair();
export const leaf = await makePair({ issuer: ca, altNames: `IP:${address}` });

export function kubeconfig(server = 'https://10.0.0.10:6443') {
  const cluster = { server, 'certificate-authority-data': btoa(ca.cert) };
  const user = { 'client-certificate-data': btoa(leaf.cert), 'client-key-data': btoa(leaf.key) };
  return JSON.stringify({ clusters: [{ cluster }], users: [{ user }] });
}
