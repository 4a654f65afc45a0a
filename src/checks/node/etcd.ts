import { onHost } from '../../bottlerocket/paths.ts';
import { isRealManifest, renderedManifest } from '../../bottlerocket/static-pods.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import type { EtcdAccess } from '../../etcd/client/gateway.ts';
import { etcdPod } from '../../etcd/client/pod.ts';
import { findMembers, surveyMembers, withQuotas } from '../../etcd/client/survey.ts';
import { type EtcdHealth, judgeEtcd } from '../../etcd/health/judge.ts';
import { ailingVoters, noList } from '../../etcd/health/problems.ts';
import { whyStillLearner, whyStuck, whyVoterUnhealthy } from '../../etcd/local/causes.ts';
import { whyUnfit } from '../../etcd/local/fitness.ts';
import { oldMemberProblem } from '../../etcd/local/old-members.ts';
import { membershipOf, ownMember } from '../../etcd/local/own-member.ts';
import { peerPathProblem } from '../../etcd/local/peer-path.ts';
import { etcdSite, readTls } from '../../etcd/local/site.ts';
import { type EtcdView, healthFromNode, type NoList, viewEtcd } from '../../etcd/local/view.ts';
import { apiServerManifest } from '../../kubeadm/outputs.ts';
import { flagOf } from '../../kubernetes/manifest.ts';
import type { Machine } from '../../node/machine.ts';
import { isRecordedAsFinished, recordedState } from '../../node/state.ts';
import { checkAlarms, checkLearners, checkSize, checkVoters } from '../cluster/etcd-members.ts';
import { type Finding, fine, found, skipped, tooLate } from '../finding.ts';

/** etcd as a node sees it, or the finding of why it sees none. There is no `view` if etcd runs on other machines. */
export type EtcdLook = { health: EtcdHealth; view?: EtcdView } | { health?: undefined; unseen: Finding };

export async function lookAtEtcd(machine: Machine): Promise<EtcdLook> {
  const site = etcdSite(machine);
  if (!site) return lookAtExternalEtcd(machine);
  const view = await viewEtcd(machine, site, recordedState(machine.files)?.etcdEndpoints);
  if (!view.list) return { unseen: whyNoList(view.silence) };
  return { view, health: await addQuotas(await healthFromNode(view, view.list), site.access) };
}

/** An external etcd is reached as this node's API server reaches it. */
async function lookAtExternalEtcd(machine: Machine): Promise<EtcdLook> {
  const { files, network, signal, profile } = machine;
  const pod = apiServerManifest(files);
  const [servers, ca, cert, key] = ['servers', 'cafile', 'certfile', 'keyfile'].map((name) =>
    flagOf(pod, `etcd-${name}`),
  );
  const tls = ca && cert && key && readTls(files, onHost(ca), onHost(cert), onHost(key));
  if (profile.etcd !== 'external' || !servers || !tls) return { unseen: whyNoClientCertificate(machine) };
  const access = { network, tls, signal };
  const asked = servers.split(',');
  const listing = await findMembers(asked, access);
  if (!listing.list) return { unseen: whyNoList({ cause: listing.silence, asked }) };
  const survey = await surveyMembers(listing.list, access);
  return { health: await addQuotas(judgeEtcd({ ...survey, installer: 'etcdadm' }, performance.now()), access) };
}

async function addQuotas(health: EtcdHealth, access: EtcdAccess): Promise<EtcdHealth> {
  return { ...health, evidence: { ...health.evidence, statuses: await withQuotas(health.evidence, access) } };
}

/** A node has its certificates before it has the pods that use etcd. */
function whyNoClientCertificate({ files, profile }: Machine): Finding {
  const usesEtcd = [etcdPod, 'kube-apiserver'].some((pod) => isRealManifest(renderedManifest(files, pod)));
  if (profile.etcd === 'none' || !usesEtcd) return skipped('This node has no etcd client certificate.');
  const seen = "etcd could not be asked: this node lacks etcd's CA, its own client certificate or the key to that.";
  return found(diagnose('etcd-client-certificate-missing', seen));
}

function whyNoList(silence: NoList): Finding {
  const problem = silence.problem ?? noList(silence);
  return silence.cause === 'slow'
    ? tooLate('etcd took the connection, but gave no answer in time.', problem)
    : found(problem);
}

/** The first problem with this machine's own member, with the other members, or with the way to them. */
export async function checkEtcdFromNode(machine: Machine & { etcdLook?: EtcdLook }): Promise<Finding> {
  const look = machine.etcdLook ?? (await lookAtEtcd(machine));
  return look.health ? { ...(await firstProblem(machine, look.health, look.view)), health: look.health } : look.unseen;
}

async function firstProblem(machine: Machine, health: EtcdHealth, view?: EtcdView): Promise<Finding> {
  const own = view && ((await whyUnfit(machine, view, health.evidence)) ?? (await ownProblem(machine, view, health)));
  if (own) return found(own);
  const cause = view && (await oldMemberProblem(view.site, health.evidence, ailingVoters(health)));
  if (cause) return found(cause);
  const unwell = [checkVoters(health), checkAlarms(health), checkLearners(health)].find(
    ({ result }) => result !== 'fine',
  );
  if (unwell) return unwell;
  const path = view && (await peerPathProblem(view.site, health.evidence));
  if (path) return found(path);
  const size = checkSize(health);
  const { length } = health.members;
  const voters = length === 1 ? 'The only member answers.' : `All ${length} members are voters and answer.`;
  return size.result === 'fine' ? fine(`${voters} ${size.evidence}`) : size;
}

async function ownProblem(machine: Machine, view: EtcdView, health: EtcdHealth): Promise<Diagnosis | undefined> {
  const membership = membershipOf(view);
  if (membership.is === 'stuck' && membership.because !== 'no-quorum') return whyStuck(view, membership, health);
  if (membership.is === 'removed' || membership.is === 'unlisted') return whyNoMember(machine, view);
  const member = ownMember(view);
  if (member?.isLearner) return whyStillLearner(machine, view, member);
  const isDown =
    member?.name && health.members.some(({ id, standing }) => id === member.id && standing === 'unreachable');
  return isDown ? whyVoterUnhealthy(machine, view) : undefined;
}

/** A machine that is still joining rightly has no member. */
function whyNoMember({ files }: Machine, { site, list, data }: EtcdView): Diagnosis | undefined {
  const seen = `This node is no member of etcd: none of the ${list?.members.length} members is at ${site.peerUrl}.`;
  const voterId = recordedState(files)?.voterId;
  if (!isRecordedAsFinished(files)) {
    return voterId ? diagnose('member-removed', `${seen} Its voter ${voterId} was removed.`) : undefined;
  }
  // Stock leaves its marker before it joins, so the marker alone does not show that there was a member.
  const memberId = typeof data === 'object' ? data.memberId : voterId;
  if (!memberId) return undefined;
  const cure =
    'Replace the machine: a finished node is never bootstrapped again. If it is being deleted already, do nothing.';
  return diagnose('member-removed', `${seen} Its member ${memberId} was removed.`, { cure });
}
