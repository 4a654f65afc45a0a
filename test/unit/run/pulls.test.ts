import { describe, expect, test, vi } from 'vitest';
import { hostPaths, onHost } from '../../../src/bottlerocket/paths.ts';
import { isPullPod } from '../../../src/bottlerocket/static-pods.ts';
import { checkLocalApiServer } from '../../../src/checks/node/static-pods.ts';
import { components } from '../../../src/kubeadm/outputs.ts';
import { runRole } from '../../../src/run/run-role.ts';
import { providerTaint } from '../fakes/api-server.ts';
import { address } from '../fakes/credentials.ts';
import { component, pod } from '../fakes/manifests.ts';
import { FakeNode, podUid, track } from '../fakes/node.ts';
import { pass, useFakeTime } from '../fakes/timers.ts';
import { kubeVipFile, userData, userFile } from '../fakes/user-data.ts';

vi.mock('node:timers/promises', () => import('../fakes/timers.ts'));
useFakeTime();

const joiner = (files) => new FakeNode(userData.controlPlane({}, files));
const rendered = (node, key) => node.files.text(`${hostPaths.staticPods}/${key}`);
const pulling = (node) => node.files.list(hostPaths.staticPods).filter((key) => isPullPod(rendered(node, key)));
const hasSucceeded = (node) => node.journal.state.state === 'succeeded';

function run(node, seconds) {
  track(runRole(node.run, node.userData));
  return pass(seconds);
}

describe('pulls', () => {
  test('all start in one write, before kubeadm has made its manifests', async () => {
    const node = joiner([kubeVipFile]);
    node.refusals = [{ phase: 'control-plane-prepare', error: 'error: not yet' }];
    await run(node, 2);
    expect(pulling(node)).toEqual(['etcd', ...components, 'kube-vip']);
    expect(node.commands.filter((line) => line === 'apiclient apply').length).toBe(1);
  });

  test("leave out the images that are present, but for etcd's", async () => {
    const node = joiner([kubeVipFile]);
    node.images = ['etcd:v3', ...components.map((name) => `${name}:v1`)].map((name) => `registry.test/${name}`);
    node.refusals = [{ phase: 'control-plane-prepare', error: 'error: not yet' }];
    await run(node, 2);
    expect(pulling(node)).toEqual(['etcd', 'kube-vip']);
  });

  test.each([...components, 'kube-vip'])('hold the member back while %s is missing, and name it', async (key) => {
    const node = joiner([kubeVipFile]).startProcess('kube-vip');
    node.held.add(key);
    await run(node, 10);
    expect([node.etcd.changes, node.journal.state.diagnosis.seen]).toEqual([
      [],
      `registry.test/${key}:v1 is not on the node yet.`,
    ]);
    node.held.clear();
    node.startPods();
    await pass(10);
    expect([hasSucceeded(node), pulling(node)]).toEqual([true, []]);
  });

  test('do not wait for a pod that the join would not wait for', async () => {
    const node = joiner([userFile('/etc/kubernetes/manifests/agent.yaml', pod('agent'))]);
    node.held.add('agent');
    await run(node, 10);
    expect(hasSucceeded(node)).toBe(true);
  });

  test('keep a learner that stock left from its promotion, and leave its pods in place', async () => {
    const node = joiner().prepare().joinKubelet().runMember({ isLearner: true });
    for (const name of components) node.runPod(name, component(name)).held.add(name);
    await run(node, 10);
    expect([node.etcd.at(address).isLearner, pulling(node), node.journal.state.diagnosis.id]).toEqual([
      true,
      [],
      'image-not-pulled',
    ]);
  });

  test('come before the pods of the first node, too', async () => {
    const node = new FakeNode(userData.init());
    node.held.add('kube-scheduler');
    await run(node, 10);
    expect(node.journal.step('images')).toMatchObject({ diagnosis: { seen: expect.stringContaining('scheduler') } });
  });
});

describe("the API server's head start", () => {
  async function awaitingProviderId() {
    const node = Object.assign(joiner(), { registers: { providerID: undefined, taints: [providerTaint] } });
    node.probes['6443/readyz'] = 'down';
    await run(node, 10);
    return node;
  }

  test('begins beside the learner, without the controllers, and is no problem to doctor', async () => {
    const node = await awaitingProviderId();
    expect(node.files.list(hostPaths.staticPods)).toEqual(['etcd', 'kube-apiserver']);
    const finding = checkLocalApiServer(node.context);
    await pass(2);
    expect(await finding).toMatchObject({ result: 'fine' });
  });

  test('ends before it would crash, and the next one waits for its teardown', async () => {
    const teardown = onHost(`/var/lib/kubelet/pods/${podUid}`);
    const node = (await awaitingProviderId()).write(`${teardown}/containers/kube-apiserver/a`, '');
    await pass(20);
    node.api.register();
    node.probes = {};
    await pass(10);
    expect([node.etcd.at(address).isLearner, rendered(node, 'kube-apiserver')]).toEqual([false, undefined]);
    node.remove(teardown);
    await pass(5);
    expect(hasSucceeded(node)).toBe(true);
  });
});
