import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import type { Machine } from '../../node/machine.ts';
import type { MemberList } from '../client/members.ts';
import { ailingVoters } from '../health/problems.ts';
import { whyUnfit } from './fitness.ts';
import { healthFromNode } from './health-from-node.ts';
import { obstacleTo } from './obstacles.ts';
import type { EtcdView } from './view.ts';

/** What stands in the way of adding our learner, in the cluster or on this machine. */
export async function wayToAdding(
  machine: Machine,
  view: EtcdView,
  list: MemberList,
): Promise<{ obstacle?: Diagnosis; hasSilentVoter: boolean }> {
  const health = await healthFromNode(view, list);
  const obstacle = (await obstacleTo(view.site, health)) ?? (await whyUnfit(machine, view, health.evidence));
  return { obstacle, hasSilentVoter: ailingVoters(health).length > 0 };
}
