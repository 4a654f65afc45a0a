import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { runCheck } from '../../../src/checks/finding.ts';
import { checkKubelet } from '../../../src/checks/node/kubelet.ts';
import { whyNotRunning } from '../../../src/node/pods/health.ts';
import { explainPulls } from '../../../src/node/pods/pull-errors.ts';
import { commandOf } from '../diagnoses/command-of.ts';
import { pod } from '../fakes/manifests.ts';
import { FakeNode, podUid } from '../fakes/node.ts';
import { userData } from '../fakes/user-data.ts';

// The fixtures are what kubelet 1.34 and containerd 1.6 logged in the lab.
const entriesOf = (name) =>
  readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8').split(/^(?=[EI]\d{4} )/m);
const [aboutPods, exits] = ['kubelet-pods.txt', 'kubelet-exits.txt'].map(entriesOf);
const pause = aboutPods.at(-1);
const withoutPause = aboutPods.slice(0, -1).join('');

const told = (diagnosis) =>
  diagnosis &&
  [diagnosis.id, diagnosis.seen, diagnosis.excerpt ?? [], diagnosis.cure, commandOf(diagnosis)].flat().join(' | ');
const nodeWith = (changes) => Object.assign(new FakeNode(userData.controlPlane()), changes);
const unit = (state, restarts, ageSeconds) => {
  const [active, sub] = state.split(' ');
  return `ActiveState=${active}\nSubState=${sub}\nNRestarts=${restarts}\nExecMainStartTimestampMonotonic=${(1000 - ageSeconds) * 1e6}`;
};
const syncError = (error) =>
  `E0101 00:00:00.0 1 pod_workers.go:1301] "Error syncing pod, skipping" err=${JSON.stringify(error)} pod="kube-system/etcd-cp-2" podUID="${podUid}"\n`;

describe('a pull that fails', () => {
  const image = 'r.test/etcd:v3';
  const failing = (cause) =>
    syncError(
      `failed to "StartContainer" for "etcd" with ErrImagePull: failed to pull and unpack image "${image}": ${cause}`,
    );
  const explain = async (kubeletJournal, wanted = image) =>
    told(await explainPulls(nodeWith({ kubeletJournal }).context, [wanted]));

  test("is known although a static pod's variable holds the registry's name, which stays withheld", async () => {
    const wanted = 'harbor.corp.test/kube-apiserver:v1';
    const node = nodeWith({ kubeletJournal: failing('401 Unauthorized').replace(image, wanted) });
    const spec = 'containers: [{ name: a, args: [server], env: [{ name: HOST, value: harbor.corp.test }] }]';
    const { id, seen } = await explainPulls(node.runPod('agent', `spec: { ${spec} }`).context, [wanted]);
    expect([id, seen]).toEqual(['registry-login-needed', expect.stringContaining('[redacted]/kube-apiserver:v1')]);
  });

  test.each([
    ['127.0.0.1:5001/etcd-io/etcd:v3', /^registry-login-needed.*401 Unauthorized \|/s],
    ['127.0.0.1:5002/etcd-io/etcd:v3', /^registry-login-needed.*anonymous token/s],
    ['127.0.0.1:5003/etcd-io/etcd:v3', /^registry-login-needed.*403 Forbidden \|/s],
    ['127.0.0.1:5004/etcd-io/etcd:v3', /^image-not-pulled.*not found \|.*Copy the image/s],
    ['127.0.0.1:5005/etcd-io/etcd:v3', /^registry-rate-limited/],
    ['127.0.0.1:5006/etcd-io/etcd:v3', /^registry-failing.*503/s],
    ['127.0.0.1:5007/etcd-io/etcd:v3', /^registry-failing.*size of zero/s],
    ['10.77.0.13:5008/a/b:v1', /^registry-untrusted.*unknown authority \|.*caCertContent/s],
    ['10.77.0.13:5004/a/b:v1', /^registry-failing.*plain HTTP/s],
    ['10.77.0.13:5009/a/b:v1', /^image-not-pulled.*connection refused \|.*Open the route/s],
    ['10.77.0.13:5010/a/b:v1', /^image-not-pulled.*MTU/s],
    ['registry.lab.test/a/b:v1', /^image-not-pulled.*name to DNS/s],
    ['Registry/UPPER:v1:x', /^image-name-invalid/],
    ['127.0.0.1:5001/etcd-io/etcd:v', /^image-not-pulled \| \S+ is not on the node yet/],
  ])('of %s is %s', async (wanted, expected) => {
    expect(await explain(withoutPause, wanted)).toMatch(expected);
  });

  test.each([
    ['failed to extract layer: write /var/lib/containerd/x: no space left on device', /^image-store-full/],
    [
      'failed to do request: Head "https://r.test/v2": proxyconnect tcp: dial tcp 10.0.0.1:3128: i/o timeout',
      /^registry-proxy-failing/,
    ],
    ['failed to do request: Head "https://r.test/v2": Forbidden', /^registry-proxy-failing/],
    [
      'tls: failed to verify certificate: x509: certificate has expired or is not yet valid',
      /^registry-untrusted.*clock/s,
    ],
    ['x509: certificate is valid for a.test, not r.test', /^registry-untrusted.*alternative names/s],
    ['no match for platform in manifest: not found', /^image-not-pulled.*platforms/s],
    [`${'wrapped: '.repeat(200)}something new`, /^image-not-pulled.* … .*something new \|/s],
  ])('with case %# is named', async (cause, expected) => {
    expect(await explain(failing(cause))).toMatch(expected);
  });

  test('is blamed on the pause image only until a later failure', async () => {
    expect(await explain(pause)).toMatch(/^pause-image-not-pulled.*pause image \S+pause:3\.10 .*lookup .*name to DNS/s);
    expect(await explain(pause + failing('401 Unauthorized'))).toMatch(/^registry-login-needed/);
    expect(await explain(syncError('failed to get sandbox image "r.test/pause:3": odd'))).toMatch(
      /^pause-image-not-pulled.*Make the pause/s,
    );
    const builtIn = pause.replaceAll('registry.lab.test/kubernetes/pause', 'localhost/kubernetes/pause');
    expect(await explain(builtIn)).toMatch(/^pause-image-not-pulled.*systemctl restart/s);
  });

  test('keeps its cause while an older kubelet only says that it backs off', async () => {
    const backOff = syncError(
      `failed to "StartContainer" for "etcd" with ImagePullBackOff: "Back-off pulling image "${image}""`,
    );
    expect(await explain(failing('401 Unauthorized') + backOff)).toMatch(/^registry-login-needed/);
  });

  test('is blamed on a kubelet that is down', async () => {
    const node = nodeWith({ kubeletJournal: pause + exits[0], kubeletUnit: unit('activating auto-restart', 2, 3) });
    expect((await explainPulls(node.context, [image])).id).toBe('kubelet-down');
  });
});

describe('a static pod that has no container', () => {
  const explain = async (key, image, arrange = () => {}) => {
    const node = nodeWith({ kubeletJournal: withoutPause }).runPod(key, pod(key, { image }));
    arrange(node);
    return told(await whyNotRunning(node.context, key));
  };

  test.each([
    ['nofile', /^static-pod-not-started.*\/var\/lib\/none is not a file.*mounts a path/s],
    ['invalid', /^static-pod-not-started.*volumeMounts.*refuses the pod's manifest/s],
    ['torn', /^static-pod-not-started.*couldn't parse/s],
    ['huge', /^static-pod-not-started.*does not admit/s],
    ['nocmd', /^static-pod-not-started.*nothere.*cannot run its command/s],
  ])('%s is explained', async (key, expected) => {
    expect(await explain(key, 'image')).toMatch(expected);
  });

  test("is blamed on its own image, and not on another pod's", async () => {
    expect(await explain('p5001', '127.0.0.1:5001/etcd-io/etcd:v3')).toMatch(/^registry-login-needed/);
    expect(await explain('p500', 'other')).toBeUndefined();
  });

  test('is not blamed on a pull that has since worked', async () => {
    const crashing = (node) => {
      node.kubeletJournal += syncError('with CrashLoopBackOff: back-off 10s').replace('etcd-cp-2', 'p5001-cp-2');
      node.writePodLog('p5001', 2, 't stderr F Error: boom\n');
    };
    expect(await explain('p5001', '127.0.0.1:5001/etcd-io/etcd:v3', crashing)).toMatch(/^static-pod-crashing.*boom/s);
  });
});

describe('a kubelet that exits', () => {
  const check = async (kubeletUnit, kubeletJournal) => {
    const hostSettings = { 'api-server': 'a', 'cluster-certificate': 'b' };
    const finding = await runCheck(checkKubelet, nodeWith({ kubeletUnit, kubeletJournal, hostSettings }).context);
    return told(finding.problem) ?? finding.result;
  };

  test.each([
    [0, /valid RSA.*get settings\.kubernetes\.cluster-certificate/s],
    [1, /vsphere.*get settings\.kubernetes\.cloud-provider/s],
    [2, /cpumanager.*refuses a value/s],
    [3, /unknown flag: --bogus.*refuses a value/s],
    [4, /feature gate: Nope.*refuses a value/s],
    [5, /maxPods.*refuses a value/s],
    [6, /lots.*refuses a value/s],
    [7, /none\.sock.*--unit containerd/s],
    [8, /foo\..*allowed-unsafe-sysctls/s],
    [9, /effect: Never.*node-taints/s],
    [10, /\[node-role\.kubernetes\.io\/worker\].*may not set that label/s],
  ])('with error %i gets that error, and a cure that fits', async (index, expected) => {
    const journal = `${exits[index]}Failed to start kubelet.service.\n${withoutPause}`;
    expect(await check(unit('activating auto-restart', 1, 1), journal)).toMatch(expected);
  });

  test.each([
    ['activating start', 3, 1, /^kubelet-down.*bogus/s],
    ['active running', 3, 1, /^kubelet-down.*bogus/s],
    ['activating start-pre', 3, 60, /^kubelet-down.*bogus/s],
    ['inactive dead', 0, 60, /^kubelet-down.*was stopped/s],
    ['active running', 3, 60, /^fine/],
    ['activating start', 0, 1, /^node-not-registered/],
    ['activating start-pre', 0, 60, /^could-not-tell/],
    ['deactivating stop-sigterm', 0, 60, /^could-not-tell/],
  ])('in %s, after %i restarts and %i s, is %s', async (state, restarts, age, expected) => {
    expect(await check(unit(state, restarts, age), exits[3])).toMatch(expected);
  });

  test('without last words gets its latest errors', async () => {
    expect(await check(unit('failed failed', 0, 1), pause)).toMatch(
      /^kubelet-down.*Recent error: .*connection refused/s,
    );
  });
});
