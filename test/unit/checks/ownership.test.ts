import { describe, expect, test, vi } from 'vitest';
import { problemOf, runCheck } from '../../../src/checks/finding.ts';
import { checkAddresses, checkAddressOwner } from '../../../src/checks/node/addresses.ts';
import { checkEndpointOwner } from '../../../src/checks/node/endpoint-owner.ts';
import { runPlan } from '../../../src/engine/run-plan.ts';
import { manifestPath } from '../../../src/kubeadm/outputs.ts';
import { lookUpNode } from '../../../src/node/identity/own-node.ts';
import { externalEtcdControlPlaneJoin } from '../../../src/roles/index.ts';
import { etcdJoin } from '../../../src/steps/etcd.ts';
import { firstStaticPods } from '../../../src/steps/static-pods.ts';
import { SlowAnswerError } from '../../../src/system/errors.ts';
import { address } from '../fakes/credentials.ts';
import { component, pod } from '../fakes/manifests.ts';
import { FakeNode, track } from '../fakes/node.ts';
import { pass, useFakeTime } from '../fakes/timers.ts';
import { userData } from '../fakes/user-data.ts';

vi.mock('node:timers/promises', () => import('../fakes/timers.ts'));
useFakeTime();

const joiner = (options) => new FakeNode(userData.controlPlane()).prepare(options);
const json = (object) => ({ status: 200, body: JSON.stringify(object) });

async function verdict(check, node) {
  const asked = runCheck(check, node.context);
  await pass(1);
  const finding = await asked;
  return problemOf(finding)?.id ?? finding.result;
}

function start(node, step) {
  node.journal.addSteps([step.name]);
  return track(runPlan(step, node.run));
}

describe("a Node with this machine's name and ID", () => {
  const [before, after] = [-600_000, 5000];

  test.each([
    ['the kubelet has no certificate', false, after, 'True', 'this', false],
    ['it was last heard before the certificate', true, before, 'Unknown', 'this', false],
    ['the same, though it still counts as Ready', true, before, 'True', 'earlier', false],
    ['it has been heard since', true, after, 'False', 'this', true],
    ['it was heard since, and the machine has rebooted', true, after, 'Unknown', 'earlier', true],
    ['the clock was set back, or the certificate renewed', true, before, 'True', 'this', true],
  ])('where %s', async (_, hasCertificate, heard, status, bootID, isOurs) => {
    const node = joiner().write('/proc/sys/kernel/random/boot_id', 'this\n');
    if (hasCertificate) node.joinKubelet();
    node.api.register();
    const lastHeartbeatTime = new Date(Date.now() + heard).toISOString();
    node.api.node.status.conditions = [{ type: 'Ready', status, lastHeartbeatTime }];
    node.api.node.status.nodeInfo.bootID = bootID;
    const found = await lookUpNode(node.context);
    expect([found.node !== undefined, found.conflict]).toEqual([isOurs, undefined]);
  });

  test('gives no vote until our kubelet has taken it over', async () => {
    const node = joiner().runMember({ isLearner: true });
    node.hostSettings['standalone-mode'] = false;
    node.api.register();
    const run = start(node, etcdJoin);
    await pass(20);
    expect(node.etcd.at(address).isLearner).toBe(true);
    node.joinKubelet();
    await pass(10);
    expect(run.outcome).toBe('done');
  });
});

describe('our address', () => {
  const holder = (status, { name = 'worker-1', machineID = 'other', at = address } = {}) => ({
    metadata: { name },
    spec: {},
    status: {
      addresses: [{ address: at }],
      conditions: [{ type: 'Ready', status }],
      nodeInfo: { machineID, systemUUID: '' },
    },
  });

  test.each([
    ['a running worker', holder('True'), 'address-in-use'],
    ['a worker that is alive but not Ready', holder('False'), 'address-in-use'],
    ["a deleted machine's Node", holder('Unknown'), 'fine'],
    ['our own Node under an earlier name', holder('True', { machineID: 'ours' }), 'fine'],
    ['nobody, though one is alike', holder('True', { at: `${address}0` }), 'fine'],
  ])('is listed by %s', async (_, other, expected) => {
    const node = joiner();
    node.api.answers.nodes = ({ url }) =>
      json(url.endsWith('=more') ? { metadata: {}, items: [other] } : { metadata: { continue: 'more' }, items: [] });
    expect(await verdict(checkAddressOwner, node)).toBe(expected);
  });

  test('is not called taken, nor free, while the cluster is late', async () => {
    const node = joiner();
    node.api.trouble = 'slow';
    expect(await verdict(checkAddressOwner, node)).toBe('could-not-tell');
  });

  test("is an external etcd's", async () => {
    expect(await verdict(checkAddressOwner, joiner({ etcd: `https://${address}:2379` }))).toBe('address-in-use');
  });

  test.each([
    ['controlPlane', '10.0.0.10'],
    ['worker', '10.0.0.10'],
    ['etcdJoin', '10.0.0.1'],
  ])('is the one that a machine of the role %s is to join', async (role, endpoint) => {
    const node = Object.assign(new FakeNode(userData[role]()), { addresses: [endpoint] });
    expect(await verdict(checkAddresses, node)).toBe('address-in-use');
  });

  test('keeps a learner from being added while it is taken, and the Nodes are listed seldom', async () => {
    const node = joiner().joinKubelet();
    const list = vi.fn(() => json({ metadata: {}, items: [holder('True')] }));
    node.api.answers.nodes = list;
    const run = start(node, etcdJoin);
    await pass(30);
    expect([node.etcd.changes, node.journal.state.diagnosis.id]).toEqual([[], 'address-in-use']);
    expect(list.mock.calls.length).toBeLessThanOrEqual(11);
    node.api.answers = {};
    await pass(20);
    expect(run.outcome).toBe('done');
  });

  test('keeps a control plane with external etcd from registering while it is taken', async () => {
    const node = joiner({ etcd: 'https://10.0.0.1:2379' });
    node.api.otherNodes = [holder('True')];
    start(node, externalEtcdControlPlaneJoin.plan[2].sideBySide[0]);
    await pass(10);
    expect([node.api.node, node.journal.state.diagnosis.id]).toEqual([undefined, 'address-in-use']);
  });
});

describe("a new cluster's endpoint", () => {
  const servedBy = (host) => json({ serverAddressByClientCIDRs: [{ serverAddress: `${host}:6443` }] });
  const failing = (code) => () => Promise.reject(Object.assign(new Error(code), { code }));
  const apiServer = component('kube-apiserver');

  function founder(answer, arp = 'true') {
    const node = new FakeNode(userData.init()).prepare().runPod('kube-apiserver', apiServer);
    node.api.answers.api = answer;
    return node.write(manifestPath('kube-vip'), pod('kube-vip', { env: [{ name: 'vip_arp', value: arp }] }));
  }

  test.each([
    ['nobody', failing('EHOSTUNREACH'), 'fine'],
    ['a load balancer without a server', failing('ECONNRESET'), 'fine'],
    ['our own API server', servedBy(address), 'fine'],
    ['another API server of our CA', servedBy('10.0.0.1'), 'endpoint-in-use'],
    ['a server of another CA', failing('UNABLE_TO_VERIFY_LEAF_SIGNATURE'), 'endpoint-in-use'],
    ['a web server', failing('HPE_INVALID_CONSTANT'), 'endpoint-in-use'],
    ['a machine that refuses', failing('ECONNREFUSED'), 'endpoint-in-use'],
    ['a server that is late', () => Promise.reject(new SlowAnswerError()), 'could-not-tell'],
    ['a server that is starting', { status: 503, body: '' }, 'could-not-tell'],
  ])('is held by %s', async (_, answer, expected) => {
    expect(await verdict(checkEndpointOwner, founder(answer))).toBe(expected);
  });

  test('may refuse if kube-vip does not announce it, or if it is on this machine', async () => {
    expect(await verdict(checkEndpointOwner, founder(failing('ECONNREFUSED'), 'false'))).toBe('fine');
    const holder = founder(failing('ECONNREFUSED'));
    holder.addresses.push('10.0.0.10');
    expect(await verdict(checkEndpointOwner, holder)).toBe('fine');
  });

  test('may be served by other control planes once the cluster is up', async () => {
    expect(await verdict(checkEndpointOwner, founder(servedBy('10.0.0.1')).joinKubelet())).toBe('skipped');
  });

  test('gets no kube-vip until it has been silent for longer than a change of leader takes', async () => {
    const node = founder(servedBy('10.0.0.1'));
    const run = start(node, firstStaticPods);
    await pass(10);
    expect(node.journal.state.diagnosis.id).toBe('endpoint-in-use');
    node.api.answers.api = failing('EHOSTUNREACH');
    await pass(16);
    expect(node.hostSettings['static-pods']['kube-vip']).toBeUndefined();
    await pass(8);
    expect([run.outcome, node.hostSettings['static-pods']['kube-vip'].enabled]).toEqual(['done', true]);
  });
});
