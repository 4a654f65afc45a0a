import { onHost, persistentPaths } from '../../bottlerocket/paths.ts';
import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import { readState } from '../../engine/state.ts';
import { surveyMembers } from '../../etcd/client/survey.ts';
import { whyStillLearner, whyStuck } from '../../etcd/membership/causes.ts';
import { whyUnfit } from '../../etcd/membership/fitness.ts';
import { peerPathProblem } from '../../etcd/membership/obstacles.ts';
import { etcdSite, readTls } from '../../etcd/membership/site.ts';
import { ownMember, standingOf } from '../../etcd/membership/standing.ts';
import { type EtcdView, viewEtcd } from '../../etcd/membership/view.ts';
import { readManifest } from '../../kubeadm/outputs.ts';
import { flagOf, parsePod } from '../../kubernetes/manifest.ts';
import type { Machine } from '../../node/machine.ts';
import { checkEtcdCluster, type EtcdCluster, judgeMembers, judgeSilence, judgeSize } from '../cluster/etcd.ts';
import { type Finding, found, skipped } from '../finding.ts';

/** This machine's own member first, then the other members, then the way to them. */
export async function checkEtcdFromNode(machine: Machine): Promise<Finding> {
  const site = etcdSite(machine);
  if (!site) {
    const etcd = machine.profile.etcd === 'external' ? externalEtcd(machine) : undefined;
    return etcd ? checkEtcdCluster({ etcd }) : skipped('This node has no etcd client certificate.');
  }
  const state = readState(machine.files, persistentPaths.state);
  const view = await viewEtcd(machine, site, typeof state === 'string' ? [] : state.etcdEndpoints);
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
  const member = ownMember(view);
  return member?.isLearner ? whyStillLearner(machine, view, member) : undefined;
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
