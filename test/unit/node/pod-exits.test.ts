import { expect, test } from 'vitest';
import { crashLoop, explainUnhealthy, podFailure } from '../../../src/node/pods/health.ts';
import { component, pod } from '../fakes/manifests.ts';
import { FakeNode } from '../fakes/node.ts';
import { userData } from '../fakes/user-data.ts';

const told = ({ id, seen, cure }) => [id, seen, cure].join(' | ');
const logOf = (lines) => lines.map((line) => `t stderr F ${line}\n`).join('');
const frames = Array.from({ length: 300 }, () => [
  'go.etcd.io/bbolt.(*DB).grow(0xc000, {0x1, 0x2})',
  '\tgo.etcd.io/bbolt/db.go:12 +0x1f',
]).flat();
const zap = (level, msg, error) =>
  JSON.stringify({ level, ts: 1, caller: 'a.go:1', msg, error, stacktrace: frames.join('\n') });

async function explainLogs(...logs) {
  const node = new FakeNode(userData.controlPlane()).runPod('etcd', pod('etcd'));
  for (const [index, log] of logs.entries()) node.writePodLog('etcd', index + 1, log);
  return told(await crashLoop(node.context, 'etcd'));
}

test.each([
  [
    ['panic: write db: no space left on device', '', 'goroutine 1 [running]:', ...frames],
    /^disk-full.*with:\npanic: write db: no space left on device \|/s,
  ],
  [
    [zap('fatal', 'failed to save Raft hard state', 'no space left on device')],
    /^disk-full.*\nfailed to save Raft hard state: no space left on device \|/s,
  ],
  [
    [zap('fatal', 'discovery failed', 'listen tcp 10.0.0.1:2380: bind: cannot assign requested address')],
    /does not have the address/,
  ],
  [
    ['flag provided but not defined: -bogus', 'Usage:', ...Array(50).fill('  etcd [flags]')],
    /-bogus \| The program refuses the flag/,
  ],
  [['Error: unknown flag: --bogus'], /--bogus \| The program refuses the flag/],
  [
    ['E0101 1 run.go:72] "command failed" err="open /etc/audit.yaml: no such file or directory"'],
    /audit\.yaml.*extraVolumes/,
  ],
  [
    ['E0101 1 run.go:72] "command failed" err=<', '\tfirst', '\tlisten: address already in use', ' >'],
    /first listen: address already in use \| Another program/,
  ],
  [
    [
      'W0101 1 a.go:1] Err: dial tcp 10.0.0.5:2379: i/o timeout',
      'F0101 1 b.go:1] Error creating leases: deadline exceeded',
    ],
    /2379: i\/o timeout\nError creating leases.*cannot use etcd/,
  ],
  [['one', 'two', 'go.etcd.io/etcd/server/v3/etcdmain.Main', '\tmain.go:40'], /Its log ends:\none\ntwo \|/],
])('the log of case %# gives the line that says why', async (lines, expected) => {
  expect(await explainLogs(logOf(lines))).toMatch(expected);
});

test('a start that has not failed yet does not hide the last failure', async () => {
  expect(await explainLogs(logOf(['Error: boom']), logOf(['starting']))).toMatch(/boom/);
});

test('a line that the runtime split is read whole', async () => {
  const line = zap('panic', 'failed', 'input/output error');
  expect(await explainLogs(`t stderr P ${line.slice(0, 30)}\nt stderr F ${line.slice(30)}\n`)).toMatch(
    /\nfailed: input\/output error \|/,
  );
});

test('a quoted line holds no secret', async () => {
  const said = await explainLogs(
    logOf([
      'Error: bad --password=hunter2hunter2 and DB_KEY="open sesame"',
      '-----BEGIN PRIVATE KEY-----',
      'Error: AAAA',
    ]),
  );
  expect(said).toMatch(/Error: bad --password/);
  expect(said).not.toMatch(/hunter2|sesame|AAAA/);
});

const forbidden = {
  status: 403,
  body: JSON.stringify({ message: 'forbidden: User "system:anonymous" cannot get path "/readyz"' }),
};

test.each([
  ['anonymous-auth=false', { status: 401, body: '' }, /^anonymous-auth-disabled.*--anonymous-auth=false/],
  [
    'authentication-config=/etc/a.yaml',
    { status: 401, body: '' },
    /^probe-refused.*--authentication-config=\/etc\/a\.yaml/s,
  ],
  ['authorization-mode=Node,RBAC', forbidden, /^binding-missing.*system:public-info-viewer/s],
  ['authorization-mode=Node', forbidden, /^probe-refused.*--authorization-mode=Node/s],
  ['v=2', { status: 403, body: '' }, /^probe-refused/],
  ['secure-port=8443', 'down', /^probe-misdirected.*--secure-port=8443/],
  ['bind-address=10.9.9.9', 'down', /^probe-misdirected.*--bind-address=10\.9\.9\.9/],
  ['bind-address=0.0.0.0', 'down', /^static-pod-crashing/],
])('an API server with --%s that the kubelet keeps killing is explained', async (flag, answer, expected) => {
  const key = 'kube-apiserver';
  const manifest = component(key).replace('- --etcd-servers', `- --${flag}\n        - --etcd-servers`);
  const node = new FakeNode(userData.controlPlane()).runPod(key, manifest).writePodLog(key, 3, logOf(['stopping']));
  node.probes['6443/readyz'] = answer;
  expect(told(await explainUnhealthy(node.context, key, await podFailure(node.context, key)))).toMatch(expected);
});

test.each([
  [
    'an error that it outlived',
    ['Error: early', ...Array(50).fill('level=info msg=serving'), 'write: no space left on device'],
  ],
  ['its usage', ['open: no space left on device', 'Usage of agent:', ...Array(9).fill('  -flag string')]],
])("a program's last words are not %s", async (_, lines) => {
  expect(await explainLogs(logOf(lines))).toMatch(/^disk-full.*no space left on device \| Free/s);
});

test.each([
  [10, 'static-pod-crashing'],
  [60, 'static-pod-unhealthy'],
])('a late answer, %d s after the last of several restarts, is %s', async (ageSeconds, id) => {
  const node = new FakeNode(userData.controlPlane()).runPod('etcd', pod('etcd'));
  node.writePodLog('etcd', 2, logOf(['panic: long ago']));
  node.startProcess('etcd', { ageSeconds });
  expect((await explainUnhealthy(node.context, 'etcd', { reason: 'late', isUnproven: true })).id).toBe(id);
});

test.each([
  [3, 'static-pod-unhealthy'],
  [60, 'binding-missing'],
])('an API server that refuses its probe %d s after its start is %s', async (ageSeconds, id) => {
  const key = 'kube-apiserver';
  const manifest = component(key).replace('- --etcd', '- --authorization-mode=Node,RBAC\n        - --etcd');
  const node = new FakeNode(userData.controlPlane()).runPod(key, manifest).writePodLog(key, 0, logOf(['serving']));
  node.startProcess(key, { ageSeconds }).probes['6443/readyz'] = forbidden;
  expect((await explainUnhealthy(node.context, key, await podFailure(node.context, key))).id).toBe(id);
});
