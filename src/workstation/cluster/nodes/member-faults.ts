import { learnerProblem, voterProblem } from '../../../etcd/health/problems.ts';
import { stalledCondition } from '../../../kubernetes/node-reports.ts';
import { conditionOf } from '../objects.ts';
import type { NodeRow } from './rows.ts';
import { healthIn, longestJoin, membersOf, type Sight } from './standing.ts';

/** A dead member's one cure is the judgement's. It is not a rescue, nor what its machine last reported. */
export function withoutOutdatedCure(row: NodeRow, sight: Sight): NodeRow {
  const isDead = membersOf(sight).some(({ id, standing }) => id === row.memberId && standing === 'dead');
  return isDead ? { ...row, diagnosis: undefined } : row;
}

/** Gives a row that has no diagnosis what this look finds of its member. */
export function withMemberFault(row: NodeRow, sight: Sight): NodeRow {
  const health = healthIn(sight);
  const member = health?.members.find(({ id }) => id === row.memberId);
  if (!health || !member) return row;
  const { standing, isLearner } = member;
  const isExpected = isLearner ? standing !== 'dead' && joinBeganLately(row, sight) : standing === 'healthy';
  if (row.diagnosis || isExpected || row.etcd === 'unknown') return { ...row, standing };
  return { ...row, standing, diagnosis: isLearner ? learnerProblem(health) : voterProblem(health, [member]) };
}

/** A run says that it is at work for as long as its learner fails to catch up, so the time decides. */
function joinBeganLately({ name, machine }: NodeRow, { nodes, time }: Sight): boolean {
  const node = nodes.find(({ metadata }) => metadata.name === name);
  const runBegan = node && conditionOf(node, stalledCondition)?.lastTransitionTime;
  const began = runBegan ?? node?.metadata.creationTimestamp ?? machine?.createdAt ?? '';
  return time - Date.parse(began) < longestJoin;
}
