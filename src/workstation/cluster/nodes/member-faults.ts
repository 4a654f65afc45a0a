import { isMemberFault, learnerProblem, voterProblem } from '../../../etcd/health/problems.ts';
import { stalledCondition } from '../../../kubernetes/node-reports.ts';
import { conditionOf } from '../objects.ts';
import type { NodeRow } from './rows.ts';
import { healthIn, longestJoin, membersOf, type Sight } from './standing.ts';

/** A report can be minutes old, and removing a voter that has come back could cost the quorum. */
export function withoutOutdatedCure(row: NodeRow, sight: Sight): NodeRow {
  if (!row.diagnosis) return row;
  // A dead member's cure is not a rescue, nor what its machine last reported.
  const isDead = membersOf(sight).some(({ id, standing }) => id === row.memberId && standing === 'dead');
  if (isDead) return { ...row, diagnosis: undefined };
  const { id, action } = row.diagnosis;
  if (action?.kind !== 'remove-member' && !isMemberFault(id)) return row;
  const cure = 'Remove no member on this report. A member that is seen to be dead now has a diagnosis of its own.';
  return { ...row, diagnosis: { ...row.diagnosis, cure, action: undefined } };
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
