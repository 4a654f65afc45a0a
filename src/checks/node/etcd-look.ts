import { onHost } from '../../bottlerocket/paths.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import type { EtcdAccess } from '../../etcd/client/gateway.ts';
import { etcdPod } from '../../etcd/client/pod.ts';
import { findMembers, surveyMembers, withQuotas } from '../../etcd/client/survey.ts';
import { type EtcdHealth, judgeEtcd } from '../../etcd/health/judge.ts';
import { healthFromNode } from '../../etcd/membership/health-from-node.ts';
import { noList } from '../../etcd/membership/obstacles.ts';
import { etcdSite, readTls } from '../../etcd/membership/site.ts';
import { type EtcdView, type NoList, viewEtcd } from '../../etcd/membership/view.ts';
import { readManifest } from '../../kubeadm/outputs.ts';
import { flagOf, parsePod } from '../../kubernetes/manifest.ts';
import { isRealManifest } from '../../kubernetes/pull-pod.ts';
import type { Machine } from '../../node/machine.ts';
import { recordedState } from '../../node/state.ts';
import { type Finding, found, skipped, tooLate } from '../finding.ts';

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
  const pod = parsePod(readManifest(files, 'kube-apiserver'));
  const [servers, ca, cert, key] = ['servers', 'cafile', 'certfile', 'keyfile'].map((name) =>
    flagOf(pod, `etcd-${name}`),
  );
  const tls = ca && cert && key && readTls(files, onHost(ca), onHost(cert), onHost(key));
  if (profile.etcd !== 'external' || !servers || !tls) return { unseen: whyNoCertificate(machine) };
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
function whyNoCertificate({ files, profile }: Machine): Finding {
  const usesEtcd = [etcdPod, 'kube-apiserver'].some((pod) => isRealManifest(renderedManifest(files, pod)));
  if (profile.etcd === 'none' || !usesEtcd) return skipped('This node has no etcd client certificate.');
  const seen = "etcd could not be asked: this node lacks etcd's CA, its own client certificate or the key to that.";
  return found(diagnose('etcd-client-certificate-missing', seen));
}

function whyNoList(silence: NoList): Finding {
  const problem = noList(silence);
  return silence.cause === 'slow'
    ? tooLate('etcd took the connection, but gave no answer in time.', problem)
    : found(problem);
}
