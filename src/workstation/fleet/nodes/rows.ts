import type { Diagnosis } from '../../../diagnoses/diagnosis.ts';
import type { JudgedMember, Standing } from '../../../etcd/health/judge.ts';
import { learnerProblem, voterProblem, wasAsked } from '../../../etcd/health/problems.ts';
import { stalledCondition } from '../../../kubernetes/node-reports.ts';
import { providerProblem } from '../../../node/identity/own-node.ts';
import { bareHost } from '../../../system/network/addresses.ts';
import { formatDuration } from '../../../system/units.ts';
import { belongsTo, type ClusterNode, conditionOf, isReady } from '../../reach/objects.ts';
import { type RunReport, reportInCondition } from '../../reach/reports.ts';
import type { WaitingMachine } from './machines.ts';
import {
  type ClusterSnapshot,
  healthIn,
  isControlPlane,
  judgeUnfinishedJoin,
  longestJoin,
  memberOf,
  membersOf,
  signsOfUnfinishedJoin,
  wasMarkedByKubeadm,
} from './snapshot.ts';

export type Role = 'control-plane' | 'worker' | 'etcd' | 'unknown';

type Progress = {
  state: RunReport['state'] | 'joined' | 'joining' | 'half-joined' | 'stranded' | 'no-node' | 'unknown';
  diagnosis?: Diagnosis;
  warnings?: Diagnosis[];
};

export type NodeRow = Progress & {
  name: string;
  role: Role;
  etcd: 'voter' | 'learner' | 'unstarted' | 'silent' | 'slow' | 'cut-off' | 'none' | 'external' | 'unknown';
  memberId?: string;
  standing?: Standing;
  /** Missing for a machine that has no Node. */
  node?: { ready: boolean; cordoned: boolean; version: string };
  /** Only for a Machine that Cluster API has not matched to a Node. */
  machine?: WaitingMachine;
};

/** A run renews its report every five minutes. */
const reportLifetime = 11 * 60_000;
/** The cloud provider normally initialises a Node within seconds. */
const providerPatience = 2 * 60_000;

/** A row for each Node, and one for each machine that shows only as a Machine, an etcd member or an Event. */
export function nodeRows(
  snapshot: ClusterSnapshot,
  events: Map<string, RunReport>,
  machines: WaitingMachine[] = [],
): NodeRow[] {
  const machineNamed = (name: string) => machines.find((machine) => machine.name === name);
  const registered = snapshot.nodes.map((node) => {
    const { name } = node.metadata;
    return rowOfNode(node, snapshot, events.get(name), machineNamed(name));
  });

  const nodeless = membersOf(snapshot).filter((member) => !snapshot.nodes.some((node) => belongsTo(member, node)));
  const members = new Map(nodeless.map((member) => [member.name || bareHost(member.peerUrls[0] ?? ''), member]));
  const freshEvents = new Map([...events].filter(([, report]) => report.diagnosis && isFresh(report, snapshot)));
  const names = new Set([...machines.map(({ name }) => name), ...members.keys(), ...freshEvents.keys()]);
  for (const { name } of registered) names.delete(name);
  const unregistered = [...names].map((name): NodeRow => {
    const member = members.get(name);
    const machine = machineNamed(name);
    const report = freshEvents.get(name);
    const role = machine?.role ?? (member ? 'control-plane' : 'unknown');
    const progress: Progress = report ? dated(report, snapshot) : { state: 'no-node' };
    return { name, role, etcd: membership(role, member, snapshot), memberId: member?.id, ...progress, machine };
  });

  const order = ({ role, name }: NodeRow): string => `${role} ${name}`;
  const rows = [...registered, ...unregistered].map((row) => withoutOutdatedCure(row, snapshot));
  return rows.sort((a, b) => order(a).localeCompare(order(b), 'en', { numeric: true }));
}

function rowOfNode(node: ClusterNode, snapshot: ClusterSnapshot, event?: RunReport, machine?: WaitingMachine): NodeRow {
  const role = isControlPlane(node, snapshot) ? 'control-plane' : (machine?.role ?? 'worker');
  const member = memberOf(node, snapshot);
  return {
    name: node.metadata.name,
    role,
    etcd: membership(role, member, snapshot),
    memberId: member?.id,
    ...progressOf(node, role, snapshot, event),
    node: {
      ready: isReady(node),
      cordoned: node.spec.unschedulable ?? false,
      version: node.status.nodeInfo.kubeletVersion,
    },
    machine,
  };
}

function membership(role: Role, member: JudgedMember | undefined, { etcd }: ClusterSnapshot): NodeRow['etcd'] {
  if (role === 'worker') return 'none';
  if (etcd?.kind !== 'stacked') return etcd?.kind ?? 'unknown';
  if (!member) return 'none';
  if (!member.name) return 'unstarted';
  if (member.isLearner) return 'learner';
  if (member.standing === 'healthy') return 'voter';
  if (member.standing === 'slow' || member.standing === 'cut-off') return member.standing;
  return wasAsked(etcd.health, member) ? 'silent' : 'unknown';
}

function progressOf(node: ClusterNode, role: Role, snapshot: ClusterSnapshot, event?: RunReport): Progress {
  const condition = reportInCondition(node);
  const isAbandoned = condition?.state === 'running' && !isFresh(condition, snapshot);
  if (condition && !isAbandoned) return progressIn(condition, snapshot);

  const outside = progressSeenFromOutside(node, role, snapshot);
  // Any kubelet can post an Event about this Node, so one counts only while the Node looks unfinished.
  return event?.diagnosis && outside.state !== 'joined' ? progressIn(event, snapshot) : outside;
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
  const mayBeLearner = role === 'control-plane' && !snapshot.etcd && !wasMarkedByKubeadm(node);
  return { state: mayBeLearner ? 'unknown' : 'joined' };
}

function progressIn(report: RunReport, snapshot: ClusterSnapshot): Progress {
  const { state, diagnosis, warnings } = report;
  return isFresh(report, snapshot) ? { state, diagnosis, warnings } : dated(report, snapshot);
}

/** For a report whose run may be gone, or whose machine may have been deleted since. */
function dated({ state, diagnosis, warnings, at }: RunReport, snapshot: ClusterSnapshot): Progress {
  if (!diagnosis) return { state, warnings };
  const seen = `${diagnosis.seen} That was ${formatDuration(snapshot.time - at)} ago, and no run has reported since.`;
  return { state, diagnosis: { ...diagnosis, seen }, warnings };
}

function isFresh({ at }: RunReport, { time }: ClusterSnapshot): boolean {
  return time - at < reportLifetime;
}

/** A dead member needs neither a rescue nor what its machine last advised. `withMemberFault` gives it its cure. */
function withoutOutdatedCure(row: NodeRow, snapshot: ClusterSnapshot): NodeRow {
  const isDead = membersOf(snapshot).some(({ id, standing }) => id === row.memberId && standing === 'dead');
  return isDead ? { ...row, standing: 'dead', diagnosis: undefined } : row;
}

/** Adds the standing of the row's member and, if the row has no diagnosis yet, what is wrong with that member. */
export function withMemberFault(row: NodeRow, snapshot: ClusterSnapshot): NodeRow {
  const health = healthIn(snapshot);
  const member = health?.members.find(({ id }) => id === row.memberId);
  if (!health || !member) return row;
  const { standing, isLearner } = member;
  const isExpected = isLearner ? standing !== 'dead' && joinBeganLately(row, snapshot) : standing === 'healthy';
  if (row.diagnosis || isExpected || row.etcd === 'unknown') return { ...row, standing };
  return { ...row, standing, diagnosis: isLearner ? learnerProblem(health) : voterProblem(health, [member]) };
}

/** A run reports `running` even while its learner never catches up, so only the join's age shows that it is stuck. */
function joinBeganLately({ name, machine }: NodeRow, { nodes, time }: ClusterSnapshot): boolean {
  const node = nodes.find(({ metadata }) => metadata.name === name);
  const runBegan = node && conditionOf(node, stalledCondition)?.lastTransitionTime;
  const began = runBegan ?? node?.metadata.creationTimestamp ?? machine?.createdAt ?? '';
  return time - Date.parse(began) < longestJoin;
}
