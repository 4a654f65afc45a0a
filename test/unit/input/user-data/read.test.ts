import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { accepted, read, refusal, savedForms } from './outcomes.ts';
import { base64, etcd, hostToml, init, join, joinConfig, token, withEntry, worker } from './samples.ts';

describe.each(Object.entries(savedForms))('saved with %s', (_, save) => {
  test('YAML, TOML and the YAML inside TOML read as the clean YAML does', () => {
    const clean = accepted(join());
    expect(accepted(save(join()))).toEqual(clean);
    expect(accepted(save(hostToml()))).toEqual(clean);
    expect(accepted(hostToml(save(join())))).toEqual(clean);
  });
});

test('user-data as EKS Anywhere writes it draws no warning', () => {
  for (const input of [init(), join(), worker(), etcd('EtcdadmInit repo/etcd 3.5.21 A'), hostToml()]) {
    expect(read(input).warnings).toEqual([]);
  }
});

test.each(['a byte-order mark', 'CRLF'])('a replacement character in valid UTF-8 is kept, with %s', (form) => {
  const input = savedForms[form](withEntry('{path: /a, content: \uFFFD}'));
  expect(accepted(input).files[0].content.toString()).toBe('\uFFFD');
});

test('keys that Bottlerocket ignores are a warning, not a refusal', () => {
  expect(read(`${worker()}users: []\n`)).toMatchObject({ ok: true, warnings: [{ id: 'user-data-ignored' }] });
});

test('every problem is reported, each with its place', () => {
  const config = `${joinConfig.replace(token, 'nope')}skipPhases: [etcd-join]\n`;
  const { problems } = read(join(config, { 'etc/motd': 'hi' }).replace("'0640'", 'rw'));
  expect(problems.map(({ id, place }) => `${id} ${place.replace(/line \d\d+/, 'line N')}`)).toEqual([
    'user-data-invalid line 7, write_files[0].permissions',
    'file-path-invalid line N, write_files[4].path',
    'kubeadm-config-unsupported /tmp/kubeadm-join-config.yaml line N, skipPhases[0]',
    'token-malformed /tmp/kubeadm-join-config.yaml line 8, discovery.bootstrapToken.token',
  ]);
});

test.each([
  ['nothing', '', /unreadable.*empty/],
  ['prose', 'hello there', /unreadable.*neither/],
  ['binary', Buffer.from([10, 0xc3, 0x28]), /line 2: It is not UTF-8/],
  ['cut UTF-16', savedForms['UTF-16LE']('a: b\nc: d').subarray(0, -1), /line 2: It is not UTF-8/],
  ['cut gzip', gzipSync(worker()).subarray(0, 80), /gzip data is damaged/],
  ['damaged base64', `${base64(worker())}!`, /looks like base64/],
  ['base64 twice', base64(base64(worker())), /encoded twice/],
  ['base64 in gzip', gzipSync(base64(worker())), /inside gzip/],
  ['gzip twice', gzipSync(gzipSync(worker())), /not UTF-8/],
  ['a tab', 'write_files:\n\t- path: /a\n', /line 2.*tab/],
  ['a code fence', `\`\`\`yaml\n${worker()}`, /line 1.*Markdown code fence/],
  ['a no-break space', worker().replace('path: ', 'path:\u00A0'), /line 5.*no-break/],
  ['a repeated key', `${worker()}runcmd: WorkerJoin\n`, /"runcmd" is given twice/],
  ['two documents', `${worker()}---\na: b\n`, /second YAML document/],
  ['an unknown runcmd', worker().replace('WorkerJoin', 'WorkerJion'), /runcmd-unknown.*"WorkerJion"/],
  ['no runcmd', worker().replace(/runcmd.*/, ''), /runcmd-unknown.*missing/],
  ['arguments to a kubeadm role', worker().replace('WorkerJoin', 'WorkerJoin now'), /takes no arguments/],
  ['cloud-init commands', '#cloud-config\nruncmd:\n- kubeadm join\n', /other-os/],
  ['cloud-init users', '#cloud-config\nusers: [a]\n', /other-os/],
  ['a script', '#!/bin/sh\necho: [\n', /other-os/],
  ['Ignition', '{"ignition": {"version": "3.0.0"}}', /other-os.*Ignition/],
  ['Secrets Manager', 'user_data_type: AWSSecretsManager\nsecrets_manager_data: {chunks: 2}', /secrets-manager/],
])('refuses %s', (_, input, expected) => expect(refusal(input)).toMatch(expected));

test('an unknown runcmd gets the nearest role', () => {
  expect(read('runcmd: controlplanejoin').problems[0].cure).toMatch(/^The nearest role is ControlPlaneJoin\./);
});

describe('etcdadm', () => {
  const [a, b] = ['https://192.0.2.1:2379', 'https://[fd00::2]:2379'];
  test.each([
    ['EtcdadmInit r.example:5000/etcd 3.5.21-eks-1 A_1,B', { cipherSuites: 'A_1,B', endpoints: [] }],
    ['EtcdadmInit r.example:5000/etcd v3.5.21-eks-1 ', { endpoints: [] }],
    [`EtcdadmJoin r.example:5000/etcd 3.5.21-eks-1 A ${a},${b}`, { cipherSuites: 'A', endpoints: [a, b] }],
    [`EtcdadmJoin r.example:5000/etcd 3.5.21-eks-1  ${a}`, { endpoints: [a] }],
  ])('reads %s', (runcmd, rest) => {
    const config = { repository: 'r.example:5000/etcd', version: '3.5.21-eks-1', ...rest };
    expect(accepted(etcd(runcmd)).config).toEqual(config);
  });

  test.each(['EtcdadmInit r', `EtcdadmInit r 3.5 ${a}`, 'EtcdadmJoin r 3.5 A', 'EtcdadmInit --flag 3.5'])(
    'refuses %s',
    (runcmd) => expect(refusal(etcd(runcmd))).toMatch(/runcmd-arguments/),
  );
});

describe('limits', () => {
  const mib = 1024 * 1024;
  const level = (n) => `l${n}: &l${n} [${Array(9).fill(n ? `*l${n - 1}` : 'x')}]\n`;
  const bomb = base64(gzipSync(Buffer.alloc(3 * mib)));
  const packed = (path) => `{path: ${path}, encoding: gz+b64, content: ${bomb}}`;
  test.each([
    ['size', 'a'.repeat(4 * mib + 1), /larger than 4 MiB/],
    ['a gzip bomb', gzipSync(Buffer.alloc(5 * mib)), /once decompressed/],
    ['gzip bombs in files', withEntry(`${packed('/a')}\n- ${packed('/b')}`), /once decompressed/],
    ['an alias bomb', Array.from({ length: 10 }, (_, n) => level(n)).join(''), /aliases expand/],
    ['an alias loop', 'a: &a [*a]', /aliases expand/],
    ['many aliases', `a: &a x\nb: [${Array(101).fill('*a')}]`, /100 YAML aliases/],
    ['flow nesting', `a: ${'['.repeat(mib)}`, /nested/],
    ['block nesting', '- '.repeat(mib), /nested/],
    ['tokens', `a: [${'a,'.repeat(mib)}]`, /tokens/],
    ['lines', '\n'.repeat(mib), /lines/],
    ['quoted text', `a: "${'a'.repeat(2 * mib)}"`, /quoted text/],
    ['escapes', `a: "${'\\q'.repeat(30_000)}"`, /tokens/],
    ['files', withEntry(Array.from({ length: 500 }, (_, n) => `path: /${n}`).join('\n- ')), /500 files/],
    ['TOML nesting', `a = ${'['.repeat(1000)}`, /nested/],
    ['TOML keys', `[${'a.'.repeat(mib)}a]`, /TOML/],
  ])('%s', (_, input, expected) => {
    const { id, seen } = read(input).problems[0];
    expect(`${id} ${seen}`).toMatch(new RegExp(`^user-data-too-large .*${expected.source}`));
  });

  test('user-data just under 4 MiB is read', () => {
    const content = `${'x'.repeat(1017)}\n`.repeat(4090);
    expect(accepted(worker(undefined, { '/big': content })).files[0].content.length).toBe(content.length);
  });
});
