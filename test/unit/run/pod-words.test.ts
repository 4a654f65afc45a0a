import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { hostPaths, persistentPaths } from '../../../src/bottlerocket/paths.ts';
import { describeDiagnosis } from '../../../src/cli/output.ts';
import { oneLine } from '../../../src/diagnoses/diagnosis.ts';
import { makeSupportBundle } from '../../../src/doctor/support-bundle.ts';
import { crashLoop, explainUnhealthy, podFailure } from '../../../src/node/pods/health.ts';
import { freshState, readState } from '../../../src/node/state.ts';
import { publicKubeletJournal } from '../../../src/redaction/kubelet-log.ts';
import { conditionOf, troublesOf } from '../../../src/run/announce/news.ts';
import { pod } from '../fakes/manifests.ts';
import { FakeNode } from '../fakes/node.ts';
import { userData } from '../fakes/user-data.ts';

const failedWith = (diagnosis) => {
  const step = { name: 'static-pods', state: 'failed', attempts: 1, diagnosis, lastError: diagnosis.seen };
  return { ...freshState(), state: 'failed', diagnosis, steps: [step], findings: [diagnosis] };
};
const announced = (state) => JSON.stringify([troublesOf(state), conditionOf(state)]);

async function bundleAfter(node, diagnosis) {
  node.write(persistentPaths.state, JSON.stringify(failedWith(diagnosis)));
  node.write(persistentPaths.log, `${JSON.stringify({ level: 'warn', msg: oneLine(diagnosis) })}\n`);
  return gunzipSync(await makeSupportBundle(node.context)).toString();
}

test('the last words of a pod that is not ours are shown on the node, and reach no Event, log or bundle', async () => {
  const node = new FakeNode(userData.controlPlane()).runPod('vault', pod('vault'));
  node.writePodLog('vault', 3, 't stderr F Error: cannot log in with sesame\n');
  const diagnosis = await crashLoop(node.context, 'vault');
  expect(describeDiagnosis(diagnosis)).toContain('         | Error: cannot log in with sesame');
  for (const text of [announced(failedWith(diagnosis)), await bundleAfter(node, diagnosis)]) {
    expect(text).toContain('vault keeps exiting');
    expect(text).not.toContain('sesame');
  }
});

test('a container that was added to one of our pods is not ours', async () => {
  const node = new FakeNode(userData.controlPlane()).runPod('etcd', pod('etcd'));
  const folder = `${hostPaths.podLogs}/kube-system_etcd-cp-2_${'0f'.repeat(16)}`;
  node.write(`${folder}/sidecar/9.log`, 't stderr F Error: sesame\n');
  expect(await crashLoop(node.context, 'etcd')).toMatchObject({
    seen: 'etcd keeps exiting (restarts: 9).',
    excerpt: expect.stringContaining('sesame'),
  });
});

test.each([
  'static-pods timed out. vault keeps exiting (restarts: 3). It exits with:\nError: sesame',
  'vault keeps exiting (restarts: 3). Its log ends:\none\nsesame',
  'vault is not healthy: http://127.0.0.1:80/health answers 403. It says: sesame',
])('the words that an earlier release stored are kept on the node alone: %j', async (seen) => {
  const node = new FakeNode();
  const bundle = await bundleAfter(node, { id: 'static-pod-crashing', seen, cure: 'Mend it.' });
  const state = readState(node.context.files, persistentPaths.state);
  expect(state.diagnosis.excerpt).toContain('sesame');
  for (const text of [bundle, announced(state)]) {
    expect(text).toMatch(/vault (?:keeps|is not)/);
    expect(text).not.toContain('sesame');
  }
});

test.each([
  ['/health?token=sesame', { status: 500, body: '[-]sesame failed' }],
  ['/health?sesame', { status: 403, body: '{"message":"not with opensesame"}' }],
  ['/hooks/sesame/ping?a=b', undefined],
])("neither the probe %s nor the pod's answer is announced", async (path, answer) => {
  const manifest = pod('vault', { livenessProbe: { httpGet: { host: '127.0.0.1', port: 81, path } } });
  const node = new FakeNode(userData.controlPlane()).runPod('vault', manifest);
  const request = async () => answer ?? Promise.reject(new Error('connect ECONNREFUSED'));
  const context = { ...node.context, network: { ...node.context.network, request } };
  const diagnosis = await explainUnhealthy(context, 'vault', await podFailure(context, 'vault'));
  const text = announced(failedWith(diagnosis)) + (await bundleAfter(node, diagnosis));
  expect(diagnosis.seen).toContain('http://127.0.0.1:81');
  expect(text).not.toContain('sesame');
});

test.each([
  ['handlers', '"Exec lifecycle hook for Container in Pod failed" err="command exited with 1: printed"'],
  ['prober', '"Probe errored" err="malformed HTTP response printed"'],
  ['pod_workers', '"Error syncing pod, skipping" err="failed with PostStartHookError: printed"'],
])('the kubelet does not pass on what a pod printed, in %s', (source, text) => {
  const entry = `E1201 10:00:00.000000 42 ${source}.go:1] ${text} pod="kube-system/vault-cp" podUID="${'0f'.repeat(16)}"`;
  expect(publicKubeletJournal(entry)).toMatch(/" err="\[redacted\]" pod="kube-system\/vault-cp"/);
});

test('a password that only the settings hold is withheld from the words of our own pods', async () => {
  const node = new FakeNode(userData.controlPlane()).runPod('etcd', pod('etcd'));
  node.hostSettings['credential-providers'] = { ecr: { environment: { ANY: 'abracadabra' } } };
  node.writePodLog('etcd', 3, 't stderr F Error: refused abracadabra\n');
  expect((await crashLoop(node.context, 'etcd')).seen).toContain('Error: refused [redacted]');
});
