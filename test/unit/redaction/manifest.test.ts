import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { publicManifest } from '../../../src/redaction/manifest.ts';
import { redactQuoted } from '../../../src/redaction/quoted.ts';

const pod = (container, more = {}) => ({
  kind: 'Pod',
  spec: { containers: [{ image: 'i:1', ...container }] },
  ...more,
});

test.each([
  ['a variable of any name', pod({ env: [{ name: 'APIKEY', value: 'private' }] })],
  ['a flag with =', pod({ args: ['--token=private', '-t=private', '--a=b\nprivate'] })],
  ['a flag and its value', pod({ command: ['run', '--password', 'private'] })],
  ['a value joined to its option', pod({ args: ['-pprivate', '-private'] })],
  ['a first argument', pod({ args: ['private'] })],
  ['a script', pod({ command: ['sh', '-c', 'login private'] })],
  ['a whole command line as one word', pod({ command: ['login private'] })],
  ['a login in a harmless flag', pod({ args: ['--etcd-servers=https://me:private@a'] })],
  ['a proxy without a scheme', pod({ env: [{ name: 'https_proxy', value: 'me:pri/private@proxy' }] })],
  ['an annotation and a label', pod({}, { metadata: { annotations: { a: 'private' }, labels: { b: 'private' } } })],
  ["a probe's header", pod({ livenessProbe: { httpGet: { httpHeaders: [{ name: 'X', value: 'private' }] } } })],
  ["a probe's query", pod({ livenessProbe: { httpGet: { path: '/healthz?k=private' } } })],
  ["a probe's path", pod({ livenessProbe: { httpGet: { path: '/hook/private' } } })],
  ['a hook', pod({ lifecycle: { preStop: { exec: { command: ['logout', 'private'] } } } })],
  ['an init container', { spec: { initContainers: [{ env: [{ name: 'A', value: 'private' }] }] } }],
  ["a volume's options", { spec: { volumes: [{ flexVolume: { options: { a: 'private' } } }] } }],
  ['a kubeconfig in the wrong folder', { kind: 'Config', users: [{ user: { token: 'private' } }] }],
])('withholds %s', (_, manifest) => {
  const shown = publicManifest(`# private\n${stringify(manifest)}`);
  expect(shown).toContain('[redacted]');
  expect(shown).not.toContain('private');
});

test.each(['a: [private', 'private', 'a: &a [private, *a]', 'a: 1\n---\nb: private'])('withholds all of %j', (text) => {
  expect(publicManifest(text)).toMatch(/^# Withheld[^\n]*\n$/);
});

test('keeps what is known to be harmless', () => {
  const manifest = pod({
    command: ['etcd', '--name=cp-2', '--data-dir', '/var/lib/etcd', '--snapshot-count=10000', '--new-switch=true'],
    env: [
      { name: 'address', value: '10.0.0.10' },
      { name: 'ETCD_INITIAL_CLUSTER', value: 'a=https://10.0.0.1:2380' },
    ],
    livenessProbe: { periodSeconds: 10, httpGet: { host: '127.0.0.1', path: '/health?exclude=NOSPACE', port: 2381 } },
    volumeMounts: [{ name: 'data', mountPath: '/var/lib/etcd' }],
  });
  expect(parse(publicManifest(stringify(manifest)))).toEqual(manifest);
});

test('what was withheld is then taken out of quoted text', () => {
  publicManifest(stringify(pod({ env: [{ name: 'bgp_peers', value: '10.0.0.1:65000:peer-pass1:false' }] })));
  expect(redactQuoted('peer 10.0.0.1 refused peer-pass1')).toBe('peer 10.0.0.1 refused [redacted]');
});
