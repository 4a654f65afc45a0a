import { kubeletCredential } from '../bottlerocket/kubelet.ts';
import { renderedManifest } from '../bottlerocket/static-pods.ts';
import { checkAddress } from '../checks/address.ts';
import { checkCertificates, checkClock } from '../checks/clock.ts';
import { checkEndpoint, checkToken, clusterApi } from '../checks/cluster-access.ts';
import { checkKubelet, checkPrivileges, checkProxy } from '../checks/host.ts';
import { type Check, type Finding, fine, found, type Machine, nodeName, skipped } from '../checks/machine.ts';
import { marksOf, ownNode, providerProblem } from '../checks/node.ts';
import { checkStaticPods } from '../checks/static-pods.ts';
import { checkVersions } from '../checks/versions.ts';
import { DiagnosedError, type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import type { ReadResult } from '../input/user-data/read.ts';
import { nodeLabels, readNodeUserData, readSettings } from '../node/input.ts';
import { errorMessage } from '../system/errors.ts';
import { ownAddresses } from '../system/network.ts';
import { unlessAborted } from '../system/poll.ts';
import { checkEtcdMembers, type MemberRow } from './members.ts';

export type CheckResult = {
  name: string;
  result: 'ok' | 'problem' | 'skipped';
  evidence: string;
  diagnosis?: Diagnosis;
};

export type Examination = { ok: boolean; checks: CheckResult[]; members: MemberRow[] };

/** Leaves room, within five seconds, for starting and printing. */
const deadline = 4000;

/** Runs every check at once. It reads only, and needs no run. */
export async function examine(bare: Omit<Machine, 'signal'>): Promise<Examination> {
  const input = readNodeUserData();
  const signal = AbortSignal.timeout(Math.max(1000, deadline - Math.round(performance.now())));
  const machine = { ...bare, signal, userData: input?.ok ? input.userData : undefined };
  const members: MemberRow[] = [];
  const checks: Record<string, Check> = {
    'user-data': () => checkUserData(input),
    settings: checkSettings,
    privileges: checkPrivileges,
    clock: checkClock,
    versions: checkVersions,
    addresses: checkAddresses,
    proxy: checkProxy,
    endpoint: checkEndpoint,
    'local-api-server': () =>
      renderedManifest('kube-apiserver') ? checkStaticPods(machine, ['kube-apiserver']) : skipped('None runs here.'),
    token: checkToken,
    certificates: checkCertificates,
    kubelet: checkKubelet,
    node: checkNode,
    'static-pods': () => checkStaticPods(machine),
    etcd: () => checkEtcdMembers(machine, members),
  };

  const results = await Promise.all(
    Object.entries(checks).map(async ([name, check]) => {
      const finding = await unlessAborted((async () => check(machine))(), signal).catch((error: unknown) =>
        findingOf(name, error, signal),
      );
      return resultOf(name, finding);
    }),
  );
  return { ok: results.every(({ result }) => result !== 'problem'), checks: withoutEchoes(results), members };
}

function findingOf(name: string, error: unknown, signal: AbortSignal): Finding {
  if (error instanceof DiagnosedError) return found(error.diagnosis);
  const cure = 'Look at the other checks: they may name what this one could not reach.';
  if (!signal.aborted) return found(diagnose('step-failed', errorMessage(error), { cure }));
  const id = name === 'endpoint' ? 'endpoint-unreachable' : 'step-timed-out';
  return found(
    diagnose(id, 'No answer within the few seconds that doctor waits.', name === 'endpoint' ? {} : { cure }),
  );
}

function resultOf(name: string, { evidence, problem, skipped }: Finding): CheckResult {
  if (problem) return { name, result: 'problem', evidence, diagnosis: problem };
  return { name, result: skipped ? 'skipped' : 'ok', evidence };
}

/** One cause can stop many checks. It is reported under the check that is about it. */
function withoutEchoes(results: CheckResult[]): CheckResult[] {
  const homes: Record<string, string> = { 'token-expired': 'token', 'endpoint-unreachable': 'endpoint' };
  return results.map((result) => {
    const { id } = result.diagnosis ?? {};
    const alike = results.filter(({ diagnosis }) => id && diagnosis?.id === id);
    const home =
      alike.find(({ name }) => name === homes[id ?? '']) ?? alike.find(({ evidence }) => evidence === result.evidence);
    return !home || home === result ? result : { name: result.name, result: 'skipped', evidence: `See ${home.name}.` };
  });
}

function checkUserData(input: ReadResult | undefined): Finding {
  if (!input) return skipped('This container has no kubeadm user-data.');
  if (input.ok) return fine(`Role ${input.userData.role}, with ${input.userData.files.length} files.`);
  const [problem = diagnose('user-data-unreadable', 'It cannot be read.')] = input.problems;
  return found(problem);
}

async function checkSettings(machine: Machine): Promise<Finding> {
  await machine.host.kubernetes(machine);
  const { problems, overrides } = readSettings({}, await nodeLabels(machine));
  const [problem] = problems;
  return problem ? found(problem) : fine(`The host's API answers; ${overrides.length} of our settings are overridden.`);
}

function checkAddresses(machine: Machine): Finding {
  const advertises = machine.userData && machine.userData.role !== 'WorkerJoin';
  return advertises ? checkAddress(machine) : fine(`This machine has ${ownAddresses().join(', ') || 'none'}.`);
}

async function checkNode(machine: Machine): Promise<Finding> {
  if (!(await clusterApi(machine))) return skipped('No cluster is known here.');
  const [node, name] = [await ownNode(machine), await nodeName(machine)];
  if (!node && !kubeletCredential()) return skipped(`The kubelet has not joined yet; the name ${name} is free.`);
  if (!node) return found(diagnose('node-not-registered', `The cluster has no Node ${name}.`));
  const problem = providerProblem(node);
  const role = marksOf(node).role ? 'with' : 'without';
  return problem ? found(problem) : fine(`${name} is registered, ${role} the control-plane role.`);
}
