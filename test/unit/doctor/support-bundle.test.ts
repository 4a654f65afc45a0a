import { generateKeyPairSync } from 'node:crypto';
import { rmSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { parseTar } from 'nanotar';
import { afterAll, expect, test, vi } from 'vitest';
import { hostPaths, persistentPaths } from '../../../src/bottlerocket/paths.ts';
import { makeSupportBundle } from '../../../src/doctor/support-bundle.ts';
import { writeAtomically } from '../../../src/system/files.ts';
import { scope } from '../system/scratch.ts';

vi.mock('../../../src/bottlerocket/paths.ts', async (original) => {
  const [paths, { mkdtempSync }, { tmpdir }] = await Promise.all([original(), import('node:fs'), import('node:os')]);
  const root = mkdtempSync(`${tmpdir()}/bundle-`);
  const moved = (group) => Object.fromEntries(Object.entries(group).map(([name, path]) => [name, root + path]));
  const persistentPaths = { ...moved(paths.persistentPaths), folder: root };
  return { ...paths, hostPaths: moved(paths.hostPaths), persistentPaths };
});
vi.mock('../../../src/doctor/checks.ts', () => ({ examine: async () => ({ ok: true }) }));
vi.mock('../../../src/bottlerocket/kubelet.ts', () => ({
  kubeletJournal: () => Promise.reject(new Error('no journal')),
}));

afterAll(() => rmSync(persistentPaths.folder, { recursive: true }));

async function bundle(settings = {}) {
  const archive = await makeSupportBundle({ ...scope, host: { all: async () => settings } });
  const files = parseTar(gunzipSync(archive));
  return Object.fromEntries(files.map(({ name, text }) => [name.replace('support-bundle/', ''), text]));
}

test('a part that cannot be collected says why, and the rest is there', async () => {
  expect(await bundle({ motd: 'hello' })).toMatchObject({
    'kubelet.log': 'Not collected: no journal\n',
    'settings.json': expect.stringContaining('hello'),
    'doctor.json': expect.stringContaining('"ok": true'),
  });
});

test.each([
  ['user-data', { 'host-containers': { admin: { 'user-data': 'private1' } } }],
  ['the token and the serving key', { kubernetes: { 'bootstrap-token': 'private2', 'server-key': 'private3' } }],
  ['registry credentials', { 'container-registry': { credentials: [{ registry: 'r', auth: 'private4' }] } }],
  ['a proxy password', { network: { 'https-proxy': 'me:private5@proxy:3128' } }],
  ['a proxy password with a slash', { network: { 'https-proxy': 'http://me:private6/x@proxy:3128' } }],
  ["a provider's variables", { environment: { API_TOKEN: 'private7', AWS_SECRET_ACCESS_KEY: 'private8' } }],
])('withholds %s from the settings', async (_, settings) => {
  const text = (await bundle({ ...settings, motd: 'hello' }))['settings.json'];
  expect(JSON.parse(text).motd).toBe('hello');
  expect(text).not.toContain('private');
});

test.each([
  ['a password', '- name: bgp_peerpass\n  value: private-a'],
  ['a block value', '- name: API_TOKEN\n  value: |\n    private-b'],
  ["kube-vip's list of peers", '- name: bgp_peers\n  value: 10.0.0.1:65000:private-c:false'],
])("withholds %s from a pod's variables", async (_, variable) => {
  const env = `${variable}\n- name: port\n  value: "6443"`.replace(/^/gm, '    ');
  writeAtomically(`${hostPaths.staticPods}/kube-vip`, `spec:\n  containers:\n  - env:\n${env}\n`);
  const text = (await bundle())['static-pods/kube-vip.yaml'];
  expect(text).toContain('6443');
  expect(text).not.toContain('private');
});

test("has static pods' logs without their secrets, and no workload's", async () => {
  const key = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
  const log = `${key}dialling with from-the-settings\nready`.replace(/^/gm, '2026-12-01T10:00:00Z stderr F ');
  writeAtomically(`${hostPaths.podLogs}/kube-system_etcd-a_${'0f'.repeat(16)}/etcd/0.log`, log);
  writeAtomically(`${hostPaths.podLogs}/shop_web_11111111-2222-3333-4444-555555555555/web/0.log`, 'an order');
  const text = Object.values(await bundle({ network: { 'https-proxy': 'http://me:from-the-settings@proxy' } })).join();
  expect(text).toContain('F ready');
  for (const secret of [key.split('\n')[1], 'from-the-settings', 'an order']) expect(text).not.toContain(secret);
});
