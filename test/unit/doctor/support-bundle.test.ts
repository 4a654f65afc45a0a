import { generateKeyPairSync } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { parseTar } from 'nanotar';
import { beforeEach, expect, test } from 'vitest';
import { hostPaths, persistentPaths } from '../../../src/bottlerocket/paths.ts';
import { makeSupportBundle } from '../../../src/doctor/support-bundle.ts';
import { FakeNode } from '../fakes/node.ts';

let node: FakeNode;

beforeEach(() => {
  node = new FakeNode();
});

async function bundle(settings = {}, appliers = '') {
  const host = {
    all: async () => settings,
    journal: async () => appliers,
    kubernetes: async () => ({ 'standalone-mode': true }),
  };
  node.kubeletJournal = undefined;
  const archive = await makeSupportBundle({ ...node.context, host });
  const files = parseTar(gunzipSync(archive));
  return Object.fromEntries(files.map(({ name, text }) => [name.replace('support-bundle/', ''), text]));
}

test('a part that cannot be collected says why, and the rest is there', async () => {
  expect(await bundle({ motd: 'hello' })).toMatchObject({
    'kubelet.log': expect.stringMatching(/^Not collected: `chroot` exited/),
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
  ['a setting of any name', { 'bootstrap-commands': { a: { commands: [['login', 'private9']] } } }],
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
  node.write(`${hostPaths.staticPods}/kube-vip`, `spec:\n  containers:\n  - env:\n${env}\n`);
  const text = (await bundle())['static-pods/kube-vip.yaml'];
  expect(text).toContain('6443');
  expect(text).not.toContain('private');
});

test("has static pods' logs without their secrets, and no workload's", async () => {
  const key = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
  const log = `${key}dialling with from-the-settings\nready`.replace(/^/gm, '2026-12-01T10:00:00Z stderr F ');
  node.write(`${hostPaths.podLogs}/kube-system_etcd-a_${'0f'.repeat(16)}/etcd/0.log`, log);
  node.write(`${hostPaths.podLogs}/shop_web_11111111-2222-3333-4444-555555555555/web/0.log`, 'an order');
  const text = Object.values(await bundle({ network: { 'https-proxy': 'http://me:from-the-settings@proxy' } })).join();
  expect(text).toContain('F ready');
  for (const secret of [key.split('\n')[1], 'from-the-settings', 'an order']) expect(text).not.toContain(secret);
});

test('says where the log of another static pod is, and leaves it out', async () => {
  node.write(`${hostPaths.podLogs}/kube-system_etcd-backup-a_${'0f'.repeat(16)}/agent/0.log`, 'read from a file');
  expect((await bundle())['pod-logs/0-agent-0.log']).toMatch(
    /^Withheld: .* \/var\/log\/pods\/kube-system_etcd-backup-a_\w+\/agent\/0.log\n$/,
  );
});

test('shows of config.yaml only the settings that it gives', async () => {
  node.write(persistentPaths.config, '# private\nlinger: 1m\nnote: private\n');
  expect((await bundle())['config.yaml']).toBe('linger: 1m\n# config.yaml line 3: setting-unknown\n');
});

test("redacts what an earlier release quoted, and keeps a cure's command", async () => {
  const seen = 'err=container &Container{Name:a,Image:b,Command:[login private';
  const diagnosis = { seen, command: 'kubectl -n kube-system get pods --output wide' };
  node.write(persistentPaths.state, JSON.stringify({ diagnosis }));
  node.write(persistentPaths.log, `${JSON.stringify({ msg: seen })}\n{"msg":"torn ${seen}`);
  const parts = await bundle();
  expect(JSON.parse(parts['state.json']).diagnosis).toMatchObject({
    ...diagnosis,
    seen: 'err=container &Container{[redacted]}',
  });
  expect(parts['bootstrapctl.log']).toMatch(/^{"msg":"err=container &Container{\[redacted\]}"}\n.*torn.*\]}$/);
});

test("has the appliers' journal, without the values that its errors quote", async () => {
  const manifest = btoa('env: [{name: KEY, value: private}]');
  const settings = { kubernetes: { 'static-pods': { a: { manifest } } } };
  const error = "Restart command failed - '/usr/bin/static-pods': Static pod 'half' missing field 'enabled'";
  const text = (await bundle(settings, `${error}\n3 | manifest = "${manifest}"`))['appliers.log'];
  expect(text).toContain(error);
  expect(text).not.toContain(manifest);
});

test("the appliers' journal also loses quoted values that the settings no longer have", async () => {
  const lines = ['apiserver[1]: 3 | key = "private"', 'apiserver[1]: Error 400 when sending GET: {"key":"private"}'];
  const text = (await bundle({}, lines.join('\n')))['appliers.log'];
  expect(text).toBe('apiserver[1]: 3 | [redacted]\napiserver[1]: Error 400 when sending GET: [redacted]');
});

test('has what the control plane logs of itself, and nothing that it quotes of workloads', async () => {
  const entry = (source, text) => `E1201 10:00:00.000000       1 ${source}.go:78] ${text}`;
  const log = [
    '\t{Name: "DB_PASSWORD", Value: "private1"},',
    entry('leaderelection', 'error retrieving resource lock: connection refused'),
    entry('stateful_set', '"Unhandled Error" err=<'),
    '\t\t"Value": "private2"',
    ' >',
    entry('replica_set', 'sync failed: admission webhook denied the request: env has\nprivate3'),
    '{"ts":1.7e+12,"caller":"job/job_controller.go:1","msg":"failed","err":"private4"}',
    'panic: out of luck',
    'goroutine 1 [running]:',
  ].join('\n');
  const folder = `kube-system_kube-controller-manager-a_${'0f'.repeat(16)}/kube-controller-manager`;
  node.write(`${hostPaths.podLogs}/${folder}/0.log`, log.replace(/^/gm, '2026-12-01T10:00:00Z stderr F '));
  const text = (await bundle())['pod-logs/0-kube-controller-manager-0.log'];
  expect(text).not.toContain('private');
  expect(text).toMatch(
    /connection refused\n.*stateful_set.go:78\] "Unhandled Error" \[redacted\].*out of luck\ngoroutine/s,
  );
});
