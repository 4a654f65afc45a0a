import { createCipheriv, createPublicKey } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { problemOf, runCheck } from '../../../src/checks/finding.ts';
import { checkSharedKeys, checkStoredSecrets } from '../../../src/checks/node/shared-keys.ts';
import { manifestPath, pkiPath } from '../../../src/kubeadm/outputs.ts';
import { ca, leaf, makePair } from '../fakes/credentials.ts';
import { component } from '../fakes/manifests.ts';
import { FakeNode } from '../fakes/node.ts';
import { userData } from '../fakes/user-data.ts';

const other = await makePair();
const usualIssuer = 'https://kubernetes.default.svc.cluster.local';
const json = (object) => ({ status: 200, body: JSON.stringify(object) });
const keySet = (...pairs) => json({ keys: pairs.map(({ key }) => createPublicKey(key).export({ format: 'jwk' })) });
const frontProxy = ({ cert }) => json({ data: { 'requestheader-client-ca-file': cert } });

/** A control plane that agrees with its cluster. Its API server sees the keys in another folder than the host does. */
function controlPlane({ issuers = [usualIssuer], flags = [], etcd } = {}) {
  const files = {
    'service-account-signing-key-file': 'sa.key',
    'service-account-key-file': 'sa.pub',
    'requestheader-client-ca-file': 'ca.crt',
    'proxy-client-cert-file': 'front-proxy-client.crt',
    'etcd-cafile': 'ca.crt',
    'etcd-certfile': 'apiserver.crt',
    'etcd-keyfile': 'apiserver.key',
  };
  const all = [
    ...Object.entries(files).map(([flag, name]) => `--${flag}=/keys/${name}`),
    ...issuers.map((issuer) => `--service-account-issuer=${issuer}`),
    ...flags,
  ];
  const pod = parse(component('kube-apiserver', { flags: all, etcd }));
  pod.spec.containers[0].volumeMounts = [{ name: 'keys', mountPath: '/keys' }];
  pod.spec.volumes = [{ name: 'keys', hostPath: { path: '/var/lib/kubeadm/pki' } }];
  const node = new FakeNode(userData.controlPlane()).prepare({ etcd });
  node.api.answers = {
    jwks: keySet(leaf),
    'openid-configuration': json({ issuer: usualIssuer }),
    'extension-apiserver-authentication': frontProxy(ca),
  };
  return node.write(manifestPath('kube-apiserver'), stringify(pod));
}

async function verdict(check, node) {
  const finding = await runCheck(check, node.context);
  return problemOf(finding)?.id ?? finding.result;
}

describe('shared-keys', () => {
  const answering = (answers) => (node) => Object.assign(node.api.answers, answers);
  const holding = (name, text) => (node) => node.write(pkiPath(name), text);

  test.each([
    ['nothing differs', () => {}, 'fine'],
    ['the cluster has another key', answering({ jwks: keySet(other) }), 'shared-key-mismatch'],
    ['we verify with another key', holding('sa.pub', other.cert), 'shared-key-mismatch'],
    ['the cluster accepts a second key', answering({ jwks: keySet(other, leaf) }), 'fine'],
    ['we accept a second key', holding('sa.pub', other.cert + leaf.cert), 'fine'],
    ['the cluster publishes no keys', answering({ jwks: { status: 404 } }), 'fine'],
    [
      'the front-proxy CA differs',
      answering({ 'extension-apiserver-authentication': frontProxy(other) }),
      'shared-key-mismatch',
    ],
    ['our front-proxy client is of another CA', holding('front-proxy-client.crt', other.cert), 'shared-key-mismatch'],
    ['we have a second front-proxy CA', holding('ca.crt', other.cert + ca.cert), 'fine'],
    ['the cluster is late', (node) => Object.assign(node.api, { trouble: 'slow' }), 'could-not-tell'],
  ])('%s', async (_, arrange, expected) => {
    const node = controlPlane();
    arrange(node);
    expect(await verdict(checkSharedKeys, node)).toBe(expected);
  });

  test.each([
    [['https://new.test'], undefined, 'issuer-mismatch'],
    [['https://new.test', usualIssuer], undefined, 'fine'],
    [['https://new.test'], 'https://new.test', 'fine'],
  ])('the issuers %j, where kubeadm-config has %s, give %s', async (issuers, configured, expected) => {
    const node = controlPlane({ issuers });
    node.api.configuration.apiServer = { extraArgs: { 'service-account-issuer': configured } };
    expect(await verdict(checkSharedKeys, node)).toBe(expected);
  });
});

describe('stored-secrets', () => {
  const plain = Buffer.from(`k8s\0${'x'.repeat(60)}`);
  const [right, wrong] = [Buffer.alloc(32, 1), Buffer.alloc(32, 2)];
  const sealed = (mode, nonce = Buffer.alloc(mode === 'gcm' ? 12 : 16, 7)) => {
    const data = createCipheriv(`aes-256-${mode}`, right, nonce).update(plain);
    return Buffer.concat([Buffer.from(`k8s:enc:aes${mode}:v1:one:`), nonce, data]);
  };
  const key = (kind, secret, name = 'one') => ({ [kind]: { keys: [{ name, secret: secret.toString('base64') }] } });
  const byKms = Buffer.from('k8s:enc:kms:v2:vault:data');

  test.each([
    ['no encryption on either side', plain, undefined, 'fine'],
    ['an upgrade that turns it on', plain, [key('aescbc', right), { identity: {} }], 'fine'],
    ['the same without identity', plain, [key('aescbc', right)], 'encryption-mismatch'],
    ['no config here', sealed('cbc'), undefined, 'encryption-mismatch'],
    ['the right key', sealed('cbc'), [key('aescbc', right)], 'fine'],
    ['a wrong key of the right name', sealed('cbc'), [key('aescbc', wrong)], 'encryption-mismatch'],
    ['a rotation', sealed('gcm'), [key('aesgcm', wrong, 'two'), key('aesgcm', right)], 'fine'],
    ['a wrong GCM key', sealed('gcm'), [key('aesgcm', wrong)], 'encryption-mismatch'],
    ['the same KMS', byKms, [{ kms: { name: 'vault' } }], 'fine'],
    ['another KMS', byKms, [{ kms: { name: 'aws' } }], 'encryption-mismatch'],
    ['a broken config', plain, 'none', 'encryption-mismatch'],
    ['no token to try', undefined, [key('aescbc', wrong)], 'fine'],
  ])('%s', async (_, stored, providers, expected) => {
    const node = controlPlane({ flags: providers && ['--encryption-provider-config=/keys/encryption'] });
    node.write(pkiPath('encryption'), JSON.stringify({ resources: [{ resources: ['secrets'], providers }] }));
    node.etcd.firstValue = stored;
    expect(await verdict(checkStoredSecrets, node)).toBe(expected);
  });

  test.each([
    ['slow', 'could-not-tell'],
    ['down', 'skipped'],
  ])('an etcd that is %s gives %s', async (trouble, expected) => {
    const node = controlPlane();
    node.etcd.troubles['10.0.0.1'] = trouble;
    expect(await verdict(checkStoredSecrets, node)).toBe(expected);
  });

  test('an external etcd of another CA is found before the API server starts', async () => {
    const node = controlPlane({ etcd: 'https://10.0.0.1:2379' });
    node.etcd.answer = () => Promise.reject(Object.assign(new Error(), { code: 'UNABLE_TO_VERIFY_LEAF_SIGNATURE' }));
    expect(await verdict(checkStoredSecrets, node)).toBe('etcd-ca-mismatch');
  });
});
