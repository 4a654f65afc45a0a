import { kubeletCredential } from '../bottlerocket/kubelet-files.ts';
import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import type { Api } from '../kubernetes/api.ts';
import { clusterApi } from '../node/credentials.ts';
import type { Machine } from '../node/machine.ts';
import { checkEndpoint } from './cluster/endpoint.ts';
import { type Check, runCheck, skipped } from './finding.ts';
import { checkAddresses } from './node/addresses.ts';
import { checkCertificates, checkClock } from './node/clock.ts';
import { checkDisks } from './node/disks.ts';
import { checkEtcdFromNode } from './node/etcd.ts';
import { checkEtcdRoom, startsFirstMember } from './node/etcd-room.ts';
import { checkKubelet } from './node/kubelet.ts';
import { checkPrivileges } from './node/privileges.ts';
import { checkProxy } from './node/proxy.ts';
import { checkNode } from './node/registration.ts';
import { checkApiServerRights, checkKubeletEndpoint, checkKubeletServing } from './node/serving.ts';
import { checkSettings } from './node/settings.ts';
import { checkLocalApiServer, checkStaticPods } from './node/static-pods.ts';
import { checkToken } from './node/token.ts';
import { checkUserData } from './node/user-data.ts';
import { checkVersions } from './node/versions.ts';

/** `prerequisites` is before kubeadm's first phase. `membership` is before a member is added, and before it is promoted. */
export type Stage = 'prerequisites' | 'membership';

export type Entry = {
  name: string;
  check: Check<Machine>;
  /** The stages at which a problem blocks the run. `doctor` runs every check. */
  guards?: Stage[];
  /** Narrows `guards` to the nodes that still need it. */
  when?: (machine: Machine) => boolean;
};

const hasJoined = ({ files }: Machine): boolean => kubeletCredential(files) !== undefined;
const needsItsName = (machine: Machine): boolean => machine.profile.join !== undefined && !hasJoined(machine);
const needsKubeadm = (machine: Machine): boolean => machine.profile.kind !== 'worker' || !hasJoined(machine);

/** An earlier problem may cause the later ones, so the order matters. */
export const checks: Entry[] = [
  { name: 'user-data', check: checkUserData },
  { name: 'settings', check: checkSettings },
  { name: 'privileges', check: checkPrivileges },
  { name: 'disks', check: checkDisks, guards: ['prerequisites', 'membership'] },
  { name: 'etcd-room', check: checkEtcdRoom, guards: ['prerequisites'], when: startsFirstMember },
  { name: 'clock', check: checkClock, guards: ['prerequisites'] },
  { name: 'addresses', check: checkAddresses, guards: ['prerequisites'] },
  { name: 'proxy', check: checkProxy },
  { name: 'endpoint', check: throughApi(checkEndpoint) },
  { name: 'local-api-server', check: checkLocalApiServer },
  { name: 'token', check: checkToken, guards: ['prerequisites', 'membership'] },
  { name: 'certificates', check: checkCertificates },
  { name: 'kubelet', check: checkKubelet },
  { name: 'node', check: checkNode, guards: ['prerequisites'], when: needsItsName },
  { name: 'versions', check: checkVersions, guards: ['prerequisites'], when: needsKubeadm },
  { name: 'kubelet-endpoint', check: checkKubeletEndpoint },
  { name: 'kubelet-access', check: checkApiServerRights },
  { name: 'kubelet-serving', check: checkKubeletServing },
  { name: 'static-pods', check: checkStaticPods },
  { name: 'etcd', check: checkEtcdFromNode },
];

/** Lets a node run a check of the cluster, with the node's own credentials. */
function throughApi(check: Check<{ api: Api }>): Check<Machine> {
  return async (machine) => {
    const api = await clusterApi(machine);
    return api ? check({ api }) : skipped('No cluster endpoint and credentials are known here.');
  };
}

/** The first problem among the checks that guard the stage. They run side by side. */
export async function problemAt(stage: Stage, machine: Machine, entries = checks): Promise<Diagnosis | undefined> {
  const guards = entries.filter(({ guards, when }) => guards?.includes(stage) && (when?.(machine) ?? true));
  const findings = await Promise.all(guards.map(({ check }) => runCheck(check, machine)));
  // A half-joined node must get on with its repair while the cluster is down.
  const needsAnswers = stage === 'membership' || !hasJoined(machine);
  for (const finding of findings) {
    if (finding.result === 'problem') return finding.problem;
    if (finding.result !== 'could-not-tell' || !needsAnswers) continue;
    if (!finding.cause) throw new Error(finding.evidence);
    return finding.cause;
  }
  return undefined;
}
