import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import type { Silence } from '../client/gateway.ts';
import type { EtcdHealth } from '../health/judge.ts';
import { learnerProblem, lostLargePackets, takesLearner, voterProblem } from '../health/problems.ts';
import { troubleIn } from './alarms.ts';
import { peerPathProblem } from './peer-path.ts';
import type { EtcdSite } from './site.ts';

/** What stands in the way of adding our learner. */
export async function obstacleTo(site: EtcdSite, health: EtcdHealth): Promise<Diagnosis | undefined> {
  const { evidence, cure } = health;
  const learner = learnerProblem(health);
  // Only one member is removed at a time, and a dead voter comes before a dead learner.
  const mayIgnoreVoters = takesLearner(health) && !(learner && cure && !learner.action);
  const voter = mayIgnoreVoters ? undefined : voterProblem(health);
  return voter ?? troubleIn(site.installer, evidence) ?? learner ?? peerPathProblem(site, evidence);
}

export function noList({ cause, asked }: { cause: Silence; asked: string[] }): Diagnosis {
  const where = asked.join(' or ');
  if (cause === 'mtu') return lostLargePackets(where);
  if (cause === 'certificate-dates') {
    const seen = `etcd at ${where} answers, but its certificate or ours is out of date. The time here is ${new Date().toISOString()}.`;
    return diagnose('certificate-expired', seen);
  }
  if (cause === 'certificate-trust') {
    return diagnose('etcd-ca-mismatch', `etcd at ${where} answers, but one side refuses the other's certificate.`);
  }
  if (cause !== 'user-auth') {
    return diagnose('etcd-unreachable', `No answer from ${asked.join(', ')}, and no other member is known.`);
  }
  const seen = "etcd's user authentication is on, so its JSON gateway refuses a client certificate that has a name.";
  return diagnose('etcd-auth-enabled', seen);
}
