import { describe, expect, test, vi } from 'vitest';
import { Journal } from '../../../src/engine/journal.ts';
import { openMachine } from '../../../src/node/machine.ts';
import { profileFromUserData } from '../../../src/node/profile.ts';
import { freshState, statePaths } from '../../../src/node/state.ts';
import { roleOf } from '../../../src/roles/index.ts';
import { runRole } from '../../../src/run/run-role.ts';
import { silentLog } from '../../../src/system/log.ts';
import { providerTaint } from '../fakes/api-server.ts';
import { FakeNode, track } from '../fakes/node.ts';
import { failure } from '../fakes/programs.ts';
import { pass, useFakeTime } from '../fakes/timers.ts';
import { userData } from '../fakes/user-data.ts';

vi.mock('node:timers/promises', () => import('../fakes/timers.ts'));
useFakeTime();

/** Sets fields, and returns a function that puts them back. */
function change(object, fields) {
  const before = Object.fromEntries(Object.keys(fields).map((key) => [key, object[key]]));
  Object.assign(object, fields);
  return () => Object.assign(object, before);
}

/** The Node registers like this from now on. */
function changeNode(node, spec) {
  const register = (registers) => {
    node.registers = registers;
    if (node.api.node) Object.assign(node.api.node.spec, registers);
  };
  register(spec);
  return () => register({ providerID: 'vsphere://ours', unschedulable: false, taints: [] });
}

function foreignLearner({ etcd }) {
  if (!etcd.members.some(({ isLearner }) => isLearner)) etcd.add('10.0.0.7', { name: '', isLearner: true });
  return () => Object.assign(etcd, { members: etcd.members.filter(({ ID }) => ID !== '7') });
}

// Each cause has the diagnosis that it must block with somewhere, and returns its own cure. No check sees the disk's
// faults coming, so each write meets them.
const ofMachine = [
  ['disk-full', (node) => change(node, { diskError: 'no space left on device' })],
  ['disk-read-only', (node) => change(node, { diskError: 'read-only file system' })],
  ['settings-api-unavailable', (node) => change(node, { hostFailures: Infinity })],
  ['settings-not-rendered', (node) => change(node, { ignoresSettings: true })],
];
const ofCluster = [
  ['endpoint-unreachable', (node) => change(node.api, { trouble: 'down' })],
  ['permission-denied', (node) => change(node.api, { trouble: 403 })],
  ['webhook-down', (node) => change(node, { clusterError: 'Internal error occurred: failed calling webhook "a"' })],
];
const ofJoin = [
  ['token-expired', (node) => change(node.api, { token: 'others.0123456789abcdef' })],
  ['no-provider-id', (node) => changeNode(node, { providerID: undefined, taints: [providerTaint] })],
];
const ofEtcd = [
  ['etcd-unreachable', (node) => change(node.etcd.troubles, { '10.0.0.1': 'down' })],
  ['etcd-no-quorum', (node) => change(node.etcd, { hasQuorum: false })],
  ['etcd-no-space', (node) => change(node.etcd, { errors: ['memberID:1 alarm:NOSPACE'] })],
  ['etcd-refused', (node) => change(node.etcd, { refusing: 'etcdserver: unhealthy cluster' })],
  ['foreign-learner', foreignLearner],
];
const cordon = ['node-cordoned', (node) => changeNode(node, { unschedulable: true })];

const causesByRole = {
  controlPlane: [...ofMachine, ...ofCluster, ...ofJoin, ...ofEtcd, cordon],
  etcdJoin: [...ofMachine, ...ofEtcd],
  worker: [...ofMachine, ...ofCluster, ...ofJoin],
  init: [...ofMachine, ...ofCluster],
  etcdInit: ofMachine,
};

/** A node whose disk, programs and host can be made to fail. */
function fallibleNode(role) {
  const node = new FakeNode(userData[role]());
  const { disk, run } = node.system;
  const write = disk.write.bind(disk);
  const assertWritable = (path) => {
    if (node.diskError) throw new Error(`write ${path}: ${node.diskError}`);
  };
  disk.write = (path, ...rest) => assertWritable(path) ?? write(path, ...rest);
  const fallibleRun = async (program, args, options) => {
    if (node.ignoresSettings && args[0] === 'apply') return '';
    const isPhase = /(?:kubeadm|etcdadm)$/.test(program) && /phase/.test(args.join());
    const needsCluster = program.endsWith('kubeadm') && /join|bootstrap-token|upload|mark|addon/.test(args.join());
    const error = node.diskError ?? (needsCluster && node.clusterError);
    if (isPhase && error) throw failure(program, `error: ${error}`);
    return run(program, args, options);
  };
  node.journal = new Journal({ write: assertWritable, discard() {} }, statePaths, freshState(), silentLog);
  return Object.assign(node, openMachine({ ...node.system, run: fallibleRun }, node.stop.signal));
}

/** The cause begins with the step, and lasts until the run has shown a block, or for 20 s. */
async function runWithCause(role, step, cause) {
  const node = fallibleNode(role);
  const { journal } = node;
  const updateStep = journal.updateStep.bind(journal);
  let cure = null;
  journal.updateStep = (name, changes) => {
    if (name === step) cure ??= cause(node);
    updateStep(name, changes);
  };
  const run = track(runRole(node.run, node.userData));
  const passUntil = async (isOver, seconds) => {
    for (let second = 0; second < seconds && !run.outcome && !isOver(); second++) await pass(1);
  };
  await passUntil(() => cure, 20);
  await passUntil(() => journal.state.state === 'blocked', 20);
  const block = journal.state.state === 'blocked' ? journal.state.diagnosis.id : undefined;
  cure();
  await passUntil(() => false, 60);
  node.stop.abort();
  return { block, outcome: `${step}: ${journal.state.state} ${journal.state.diagnosis?.seen ?? ''}`.trim() };
}

/** Steps that run side by side begin at one moment, so the first of them stands for the rest. */
function firstSteps(plan) {
  if (Array.isArray(plan)) return plan.flatMap(firstSteps);
  if (!plan.sideBySide) return [plan.name];
  return plan.sideBySide.flatMap((branch, index) => firstSteps(branch).slice(index > 0 ? 1 : 0));
}

describe.each(Object.entries(causesByRole))('in the role %s, whichever step it begins in,', (role, causes) => {
  const steps = firstSteps(roleOf(profileFromUserData(userData[role]())).plan).concat('finish');
  test.each(causes)('the run goes on by itself after %s', async (id, cause) => {
    const results = [];
    for (const step of steps) results.push(await runWithCause(role, step, cause));
    expect(results.map(({ outcome }) => outcome)).toEqual(steps.map((step) => `${step}: succeeded`));
    expect(results.map(({ block }) => block)).toContain(id);
  });
});
