import { onHost } from '../../bottlerocket/paths.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { surveyMembers } from '../../etcd/client/survey.ts';
import { whyStuck, whyVoterUnhealthy } from '../../etcd/membership/causes.ts';
import { whyUnfit } from '../../etcd/membership/fitness.ts';
import { whyStillLearner } from '../../etcd/membership/learner-causes.ts';
import { peerPathProblem } from '../../etcd/membership/peer-path.ts';
import { etcdSite, readTls } from '../../etcd/membership/site.ts';
import { ownMember, standingOf } from '../../etcd/membership/standing.ts';
import { type EtcdView, viewEtcd } from '../../etcd/membership/view.ts';
import { readManifest } from '../../kubeadm/outputs.ts';
import { flagOf, parsePod } from '../../kubernetes/manifest.ts';
import type { Machine } from '../../node/machine.ts';
import { isRecordedAsFinished, recordedState } from '../../node/recorded-finish.ts';
import { checkEtcdCluster, type EtcdCluster, judgeMembers, judgeSilence, judgeSize } from '../cluster/etcd.ts';
import { type Finding, found, skipped } from '../finding.ts';

/** This machine's own member first, then the other members, then the way to them. */
export async function checkEtcdFromNode(machine: Machine): Promise<Finding> {
  const site = etcdSite(machine);
  if (!site) {
    const etcd = machine.profile.etcd === 'external' ? externalEtcd(machine) : undefined;
    return etcd ? checkEtcdCluster({ etcd }) : skipped('This node has no etcd client certificate.');
  }
  const view = await viewEtcd(machine, site, recordedState(machine.files)?.etcdEndpoints);
  if (!view.list) return judgeSilence(view.silence);

  const [survey, own] = await Promise.all([surveyMembers(view.list, site.access), ownProblem(machine, view)]);
  const cause = (await whyUnfit(machine, view, survey)) ?? own;
  if (cause) return { ...found(cause), survey };
  const members = judgeMembers(site.installer, survey);
  if (members.result !== 'fine') return { ...members, survey };
  const [path, size] = await Promise.all([peerPathProblem(site, survey), judgeSize(survey, site.access, members)]);
  return { ...(path ? found(path) : size), survey };
}

async function ownProblem(machine: Machine, view: EtcdView): Promise<Diagnosis | undefined> {
  const standing = standingOf(view);
  if (standing.is === 'stuck' && standing.because !== 'no-quorum') return whyStuck(view, standing);
  if (standing.is === 'removed' || standing.is === 'unlisted') return whyNoMember(machine, view);
  const member = ownMember(view);
  if (member?.isLearner) return whyStillLearner(machine, view, member);
  // Seen from outside, ours would be a dead voter, whose cure is to remove it.
  const isDown = member?.name && !view.local && !(await takesConnections(view));
  return isDown ? whyVoterUnhealthy(machine, view) : undefined;
}

function takesConnections({ site: { access, clientUrl } }: EtcdView): Promise<string | undefined> {
  return access.network.tryConnect(clientUrl, access.signal);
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

/** An external etcd is reached as this node's API server reaches it. */
function externalEtcd({ files, network, signal }: Machine): EtcdCluster | undefined {
  const pod = parsePod(readManifest(files, 'kube-apiserver'));
  const [servers, ca, cert, key] = ['servers', 'cafile', 'certfile', 'keyfile'].map((name) =>
    flagOf(pod, `etcd-${name}`),
  );
  if (!servers || !ca || !cert || !key) return undefined;
  const tls = readTls(files, onHost(ca), onHost(cert), onHost(key));
  return tls && { installer: 'etcdadm', access: { network, tls, signal }, endpoints: servers.split(',') };
}
