import { learnerProblem, voterProblem } from '../../../etcd/health/problems.ts';
import { stalledCondition } from '../../../kubernetes/node-reports.ts';
import { conditionOf } from '../../reach/objects.ts';
import type { NodeRow } from './rows.ts';
import { type ClusterSnapshot, healthIn, longestJoin } from './snapshot.ts';

/** Gives a row that has no diagnosis what this look finds of its member. */
export function withMemberFault(row: NodeRow, snapshot: ClusterSnapshot): NodeRow {
  const health = healthIn(snapshot);
  const member = health?.members.find(({ id }) => id === row.memberId);
  if (!health || !member) return row;
  const { standing, isLearner } = member;
  const isExpected = isLearner ? standing !== 'dead' && joinBeganLately(row, snapshot) : standing === 'healthy';
  if (row.diagnosis || isExpected || row.etcd === 'unknown') return { ...row, standing };
  return { ...row, standing, diagnosis: isLearner ? learnerProblem(health) : voterProblem(health, [member]) };
}

/** A run says that it is at work for as long as its learner fails to catch up, so the time decides. */
function joinBeganLately({ name, machine }: NodeRow, { nodes, time }: ClusterSnapshot): boolean {
  const node = nodes.find(({ metadata }) => metadata.name === name);
  const runBegan = node && conditionOf(node, stalledCondition)?.lastTransitionTime;
  const began = runBegan ?? node?.metadata.creationTimestamp ?? machine?.createdAt ?? '';
  return time - Date.parse(began) < longestJoin;
}
