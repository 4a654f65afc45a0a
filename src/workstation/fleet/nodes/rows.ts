import { type Diagnosis, diagnose } from '../../../diagnoses/diagnosis.ts';
import type { Standing } from '../../../etcd/health/judge.ts';
import { learnerProblem, voterProblem, wasAsked } from '../../../etcd/health/problems.ts';
import { stalledCondition } from '../../../kubernetes/node-reports.ts';
import { providerProblem, wasMarkedByKubeadm } from '../../../node/identity/own-node.ts';
import { formatDuration } from '../../../system/units.ts';
import { etcdKindOf } from '../../reach/etcd.ts';
import { type ClusterNode, conditionOf, isReady } from '../../reach/objects.ts';
import { type RunReport, reportInCondition } from '../../reach/reports.ts';
import type { Outlook } from './machines.ts';
import { addressOf, isFresh, isFreshEvent, type Sighting } from './sightings.ts';
import {
  type ClusterSnapshot,
  isControlPlane,
  judgeUnfinishedJoin,
  longestJoin,
  signsOfUnfinishedJoin,
} from './snapshot.ts';

export type Role = 'control-plane' | 'worker' | 'etcd' | 'unknown';

type Progress = Pick<RunReport, 'diagnosis' | 'step' | 'waitingFor' | 'findings' | 'begunAt'> & {
  state: RunReport['state'] | 'joined' | 'joining' | 'half-joined' | 'stranded' | 'no-node' | 'unknown';
  warnings?: Diagnosis[];
};

export type NodeRow = Progress & {
  name: string;
  role: Role;
  etcd: 'voter' | 'learner' | 'unstarted' | 'silent' | 'slow' | 'cut-off' | 'none' | 'external' | 'unknown';
  address?: string;
  /** Of Kubernetes. */
  version?: string;
  os?: string;
  /** `stock` is a Bottlerocket Node on which no run of ours has reported. */
  bootstrappedBy?: 'bootstrapctl' | 'stock' | 'other';
  memberId?: string;
  standing?: Standing;
  /** Missing for a machine that has no Node. */
  node?: { ready: boolean; cordoned: boolean; version: string; registeredAt: string };
  machineName?: string;
  /** Only for a Machine that Cluster API has not matched to a Node, or is about to replace. */
  machine?: Outlook;
};

/** The cloud provider normally initialises a Node within seconds. */
const providerPatience = 2 * 60_000;

const byName = new Intl.Collator('en', { numeric: true });

export function nodeRows(snapshot: ClusterSnapshot, sightings: Sighting[]): NodeRow[] {
  const order = ({ role, name }: NodeRow): string => `${role} ${name}`;
  return sightings.map((sighting) => rowOf(sighting, snapshot)).sort((a, b) => byName.compare(order(a), order(b)));
}

export function isSettled({ state }: NodeRow): boolean {
  return state === 'finished' || state === 'joined';
}

/** It will not get any further by itself, or Cluster API has given it up. */
export function isStuck({ diagnosis, findings, machine }: NodeRow, time: number): boolean {
  const isOverdue = machine && 'deadline' in machine.healthCheck && Date.parse(machine.healthCheck.deadline) <= time;
  return Boolean(diagnosis || findings || isOverdue || machine?.phase === 'Failed');
}

function rowOf(sighting: Sighting, snapshot: ClusterSnapshot): NodeRow {
  const { name, node, machine, member } = sighting;
  const role = roleOf(sighting, snapshot);
  const row: NodeRow = {
    name,
    role,
    etcd: membership(role, sighting, snapshot),
    address: addressOf(sighting),
    version: node?.status.nodeInfo.kubeletVersion ?? machine?.version,
    os: node?.status.nodeInfo.osImage ?? machine?.os,
    bootstrappedBy: programOf(sighting),
    memberId: member?.id,
    ...progressOf(sighting, role, snapshot),
    node: node && {
      ready: isReady(node),
      cordoned: node.spec.unschedulable ?? false,
      version: node.status.nodeInfo.kubeletVersion,
      registeredAt: node.metadata.creationTimestamp,
    },
    machineName: machine?.name,
    machine: machine?.outlook,
  };
  if (member?.standing !== 'dead') return row;
  // A dead member needs neither a rescue nor what its machine last advised. `withMemberFault` gives it its cure.
  // Without a Node, that advice is all that tells why the machine failed.
  const lastWords = !node && row.diagnosis ? [{ ...row.diagnosis, action: undefined }] : undefined;
  return { ...row, standing: 'dead', diagnosis: undefined, findings: lastWords };
}

function roleOf({ node, machine, member, report, isEtcdMachine }: Sighting, snapshot: ClusterSnapshot): Role {
  if (isEtcdMachine) return 'etcd';
  if (member || (node && isControlPlane(node, snapshot))) return 'control-plane';
  // Any kubelet can post an Event, so one gives the role of a Node only while that Node's run may be at work.
  const state = node && reportInCondition(node)?.state;
  const isAtWork = !node || (state ? state !== 'finished' : hasJustRegistered(node, snapshot));
  return machine?.role ?? (isAtWork ? report?.role : undefined) ?? (node ? 'worker' : 'unknown');
}

function programOf({ node, report }: Sighting): NodeRow['bootstrappedBy'] {
  if (report || (node && conditionOf(node, stalledCondition))) return 'bootstrapctl';
  if (!node) return undefined;
  return node.status.nodeInfo.osImage.startsWith('Bottlerocket') ? 'stock' : 'other';
}

function membership(role: Role, { member }: Sighting, { etcd, pods }: ClusterSnapshot): NodeRow['etcd'] {
  if (role === 'worker') return 'none';
  if (role !== 'etcd' && (etcd?.kind ?? etcdKindOf(pods)) === 'external') return 'external';
  if (!etcd) return 'unknown';
  if (!member) return 'none';
  if (!member.name) return 'unstarted';
  if (member.isLearner) return 'learner';
  if (member.standing === 'healthy') return 'voter';
  if (member.standing === 'slow' || member.standing === 'cut-off') return member.standing;
  return wasAsked(etcd.health, member) ? 'silent' : 'unknown';
}

function progressOf(sighting: Sighting, role: Role, snapshot: ClusterSnapshot): Progress {
  const { node, report } = sighting;
  if (role === 'etcd') return progressOfEtcdMachine(sighting, snapshot);
  if (node) return progressOfNode(node, role, snapshot, report);
  if (!report) return { state: 'no-node', diagnosis: lostNode(sighting) };
  const hasStopped = report.state === 'running' && !isFreshEvent(report, snapshot.time);
  if (hasStopped) return { ...positionIn(report), state: 'no-node' };
  // Only its Machine shows that a machine without a Node is still there.
  return sighting.machine ? progressIn(report, snapshot) : dated(report, snapshot);
}

/** A Machine with an outlook is about to be deleted, and a member has a diagnosis of its own. */
function lostNode({ machine, member }: Sighting): Diagnosis | undefined {
  if (!machine?.hasLostNode || machine.outlook || member) return undefined;
  const seen = `The Node of Machine ${machine.name} has been deleted, and no MachineHealthCheck will replace it.`;
  return diagnose('machine-not-ready', seen);
}

/** An etcd machine has no Node and reports nothing, so only its member tells how far it is. */
function progressOfEtcdMachine({ name, member, machine }: Sighting, { etcd, time }: ClusterSnapshot): Progress {
  if (member) return { state: member.name && !member.isLearner ? 'joined' : 'joining' };
  if (!etcd) return { state: 'unknown' };
  const age = time - Date.parse(machine?.createdAt ?? '');
  if (!(age > longestJoin) || machine?.outlook?.phase === 'Deleting') return { state: 'joining' };
  const seen = `The etcd machine ${name} was created ${formatDuration(age)} ago, and has no member.`;
  return { state: 'stranded', diagnosis: diagnose('member-missing', seen) };
}

function progressOfNode(node: ClusterNode, role: Role, snapshot: ClusterSnapshot, event?: RunReport): Progress {
  const condition = reportInCondition(node);
  const isAbandoned = condition?.state === 'running' && !isFresh(condition, snapshot.time);
  const current = event && isFreshEvent(event, snapshot.time) ? event : undefined;
  if (condition && !isAbandoned) {
    // The condition says whether the run is stalled. Its Events say where it stands.
    const position = current?.state === condition.state ? positionIn(current) : {};
    return { ...progressIn(condition, snapshot), ...position };
  }

  const outside = progressSeenFromOutside(node, role, snapshot);
  // Any kubelet can post an Event about this Node, so one counts only while the Node looks unfinished.
  if (outside.state === 'joined') return outside;
  if (event?.diagnosis) return progressIn(event, snapshot);
  return current?.state === 'running' && hasJustRegistered(node, snapshot) ? progressIn(current, snapshot) : outside;
}

/** A run sets its condition soon after its Node has registered. */
function hasJustRegistered({ metadata }: ClusterNode, { time }: ClusterSnapshot): boolean {
  return time - Date.parse(metadata.creationTimestamp) < 60_000;
}

function progressSeenFromOutside(node: ClusterNode, role: Role, snapshot: ClusterSnapshot): Progress {
  const signs = role === 'control-plane' ? signsOfUnfinishedJoin(node, snapshot) : [];
  if (signs.length > 0) return judgeUnfinishedJoin(node, signs, snapshot.time);
  const uninitialised = providerProblem(node);
  if (uninitialised) {
    const isLate = snapshot.time - Date.parse(node.metadata.creationTimestamp) > providerPatience;
    const seen = `The cloud provider has not initialised Node ${node.metadata.name}: it has no providerID.`;
    return { state: 'joining', diagnosis: isLate ? { ...uninitialised, seen } : undefined };
  }
  const mayBeLearner =
    role === 'control-plane' && !snapshot.etcd && etcdKindOf(snapshot.pods) !== 'external' && !wasMarkedByKubeadm(node);
  return { state: mayBeLearner ? 'unknown' : 'joined' };
}

function positionIn({ step, waitingFor, findings, begunAt }: RunReport): Omit<Progress, 'state'> {
  return { step, waitingFor, findings, begunAt };
}

function progressIn(report: RunReport, snapshot: ClusterSnapshot): Progress {
  const { state, diagnosis, warnings } = report;
  if (!isFresh(report, snapshot.time)) return dated(report, snapshot);
  return { state, diagnosis, warnings, ...positionIn(report) };
}

/** For a report whose run may be gone, or whose machine may have been deleted since. */
function dated(report: RunReport, snapshot: ClusterSnapshot): Progress {
  const { state, diagnosis, warnings, at } = report;
  const age = `That was ${formatDuration(snapshot.time - at)} ago, and no run has reported since.`;
  const aged = diagnosis && { ...diagnosis, seen: `${diagnosis.seen} ${age}` };
  return { state, diagnosis: aged, warnings, ...positionIn(report) };
}

/** Adds the standing of the row's member and, if the row has no diagnosis yet, what is wrong with that member. */
export function withMemberFault(row: NodeRow, snapshot: ClusterSnapshot): NodeRow {
  const health = snapshot.etcd?.health;
  const member = health?.members.find(({ id }) => id === row.memberId);
  if (!health || !member) return row;
  const { standing, isLearner } = member;
  const isExpected = isLearner ? standing !== 'dead' && joinBeganLately(row, snapshot) : standing === 'healthy';
  if (row.diagnosis || isExpected || row.etcd === 'unknown') return { ...row, standing };
  return { ...row, standing, diagnosis: isLearner ? learnerProblem(health) : voterProblem(health, [member]) };
}

/** A run reports `running` even while its learner never catches up, so only the join's age shows that it is stuck. */
function joinBeganLately({ name, machine, begunAt }: NodeRow, { nodes, time }: ClusterSnapshot): boolean {
  const node = nodes.find(({ metadata }) => metadata.name === name);
  const runBegan = node && conditionOf(node, stalledCondition)?.lastTransitionTime;
  const began = runBegan ?? node?.metadata.creationTimestamp ?? begunAt ?? machine?.createdAt ?? '';
  return time - Date.parse(began) < longestJoin;
}
