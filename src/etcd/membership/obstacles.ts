import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import type { Silence } from '../client/gateway.ts';
import { describeMember, type Member, quorumOf, votersOf } from '../client/members.ts';
import type { Survey } from '../client/survey.ts';
import { troubleIn } from './alarms.ts';
import { peerPathProblem } from './peer-path.ts';
import { type EtcdSite, type Installer, removal } from './site.ts';

/** What stands in the way of adding our learner. */
export async function obstacleTo(site: EtcdSite, survey: Survey): Promise<Diagnosis | undefined> {
  const dead = takesLearnerDespiteSilence(survey) ? undefined : deadVoter(site.installer, survey);
  const trouble = troubleIn(site.installer, survey);
  return dead ?? trouble ?? foreignLearner(site.installer, survey) ?? peerPathProblem(site, survey);
}

export function silentVoters({ list, statuses }: Survey): Member[] {
  return votersOf(list).filter(({ id }) => !statuses.has(id));
}

/** Newer etcd adds a member while a voter is down, if the voters that are up would be a quorum with one voter more. */
function takesLearnerDespiteSilence(survey: Survey): boolean {
  const voters = votersOf(survey.list);
  const answering = voters.flatMap(({ id }) => survey.statuses.get(id) ?? []);
  const areAllNewer = answering.every(({ version }) => addsBesideDeadVoter(version));
  return areAllNewer && answering.length >= quorumOf(voters.length + 1);
}

/** The rule came with 3.5.30 and 3.6.11. Before those, every voter must be connected. */
function addsBesideDeadVoter(version: string): boolean {
  const isAtLeast = (other: string): boolean => version.localeCompare(other, 'en', { numeric: true }) >= 0;
  return isAtLeast(version.startsWith('3.5.') ? '3.5.30' : '3.6.11');
}

export function deadVoter(installer: Installer, survey: Survey): Diagnosis | undefined {
  const { list } = survey;
  const silent = silentVoters(survey);
  const [first] = silent;
  if (!first) return undefined;
  // That voter is alive, so nobody must be told to remove it.
  if (survey.behindSmallMtu) return lostLargePackets(survey.behindSmallMtu);
  const voters = votersOf(list).length;
  const answering = voters - silent.length;
  const quorum = quorumOf(voters);
  const effect = takesLearnerDespiteSilence(survey) ? 'still takes a new member' : 'takes no new member meanwhile';
  const seen =
    `No answer from voter ${silent.map(describeMember).join(' and ')}. ${answering} of ${voters} voters answer ` +
    `and quorum is ${quorum}: the margin is ${answering - quorum}. etcd ${effect}.`;
  // Without a quorum no member can be removed.
  if (!list.linearizable) return diagnose('dead-voter', seen);
  const silentIds = silent.map(({ id }) => id);
  return diagnose('dead-voter', seen, removal(installer, list, first.id, silentIds));
}

export function foreignLearner(installer: Installer, survey: Survey): Diagnosis | undefined {
  const { list, statuses } = survey;
  const learner = list.members.find(({ isLearner }) => isLearner);
  if (!learner) return undefined;
  const state = statuses.has(learner.id)
    ? 'It is running, so its machine may still be joining.'
    : 'It does not answer.';
  const seen = `Learner ${describeMember(learner)} is in the way: etcd allows only one. ${state}`;
  const silentIds = silentVoters(survey).map(({ id }) => id);
  return diagnose('foreign-learner', seen, removal(installer, list, learner.id, silentIds));
}

function lostLargePackets(where: string): Diagnosis {
  return diagnose('mtu-too-large', `etcd at ${where} answers small packets, but the TLS handshake stalls.`);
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
