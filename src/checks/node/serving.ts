import { kubeletCredential } from '../../bottlerocket/kubelet-files.ts';
import { hostPaths, onHost } from '../../bottlerocket/paths.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import { pkiPath, readKubeconfig } from '../../kubeadm/outputs.ts';
import type { Api } from '../../kubernetes/api.ts';
import { flagOf, parsePod, probeUrls } from '../../kubernetes/manifest.ts';
import { getServerVersion, type Identity } from '../../kubernetes/resources.ts';
import { minorOf } from '../../kubernetes/version.ts';
import { kubeletApi } from '../../node/credentials/api.ts';
import { nodeName } from '../../node/identity/name.ts';
import { askKubelet } from '../../node/kubelet/exits.ts';
import type { Machine } from '../../node/machine.ts';
import { errorMessage } from '../../system/errors.ts';
import { parseCertificate } from '../../system/pki.ts';
import { uptime } from '../../system/processes.ts';
import { checkKubeletAccess, checkKubeletPath, grouplessClient } from '../cluster/kubelet-access.ts';
import { checkServiceList, firstMinorWithSelector } from '../cluster/service-list.ts';
import { type Finding, fine, found, runCheck, skipped } from '../finding.ts';

// Whether a node that has joined is of use: it can start pods, and the API server can reach them.

/** The kubelet repeats a list that has failed at least this often. */
const longestRetryPause = 65_000;

const notJoined = skipped('The kubelet has not joined.');

async function joinedApi(machine: Machine): Promise<Api | undefined> {
  return kubeletCredential(machine.files) ? kubeletApi(machine) : undefined;
}

const apiServerPod = ({ files }: Machine) => parsePod(renderedManifest(files, 'kube-apiserver'));

function localApiServer(machine: Machine): string | undefined {
  const [probe] = probeUrls(apiServerPod(machine));
  return probe && new URL(probe).origin;
}

export async function checkKubeletEndpoint(machine: Machine): Promise<Finding> {
  const api = await joinedApi(machine);
  if (!api) return notJoined;
  const kubelet = await machine.kubelet.version(machine);
  if (!kubelet) return skipped("The kubelet's version is not known.");
  const asked = await checkServiceList({ api, kubelet });
  const mayMeetOlderServer = asked.result === 'fine' && minorOf(kubelet) === firstMinorWithSelector;
  const finding = (mayMeetOlderServer && (await refusalInJournal(machine, kubelet))) || asked;
  const local = localApiServer(machine);
  if (finding.result !== 'problem' || finding.problem.id !== 'kubelet-newer-than-api-server' || !local) return finding;
  const { problem } = finding;
  const cure = `${problem.cure} If the rollout waits for this node's pods, point the kubelet at its own API server.`;
  return found({ ...problem, cure, action: { kind: 'use-api-server', url: local } });
}

/** A load balancer may have sent us to a newer API server than the one that the kubelet stays connected to. */
async function refusalInJournal(machine: Machine, version: string): Promise<Finding | undefined> {
  const { unit, errors } = await askKubelet(machine);
  const ageOfKubelet = uptime(machine.files) - (unit?.startedAt ?? 0);
  const recent = errors.filter(({ age }) => age >= 0 && age < Math.min(longestRetryPause, ageOfKubelet));
  const refusal = recent.findLast(({ message }) => /failed to list \*v1\.Service: .*spec\.clusterIP/.test(message));
  if (!refusal) return undefined;
  const seen = `The kubelet is ${version}, and is connected to an older API server, which refuses its list of Services. Pods on this node stay Pending.`;
  return found(diagnose('kubelet-newer-than-api-server', `${seen}\n${refusal.quote}`));
}

export async function checkApiServerRights(machine: Machine): Promise<Finding> {
  const api = await joinedApi(machine);
  if (!api) return notJoined;
  const client = ownKubeletClient(machine) ?? (await presumedKubeletClient(api));
  return client
    ? checkKubeletAccess({ api, client })
    : skipped("The API server's certificate is on the control planes.");
}

function ownKubeletClient(machine: Machine): Identity | undefined {
  const pod = apiServerPod(machine);
  const given = flagOf(pod, 'kubelet-client-certificate');
  const path = given ? onHost(given) : pkiPath('apiserver-kubelet-client.crt');
  const certificate = pod && parseCertificate(machine.files.text(path));
  if (!certificate) return undefined;
  const { CN: user = '', O: groups = [] } = certificate.toLegacyObject().subject;
  return { user: String(user), groups: [groups].flat() };
}

/** A worker cannot see the certificate. From this version on, kubeadm is known to give it no group. */
async function presumedKubeletClient(api: Api): Promise<Identity | undefined> {
  const version = (await getServerVersion(api)) ?? '';
  return version.localeCompare('v1.35.5', 'en', { numeric: true }) >= 0 ? grouplessClient : undefined;
}

export async function checkKubeletServing(machine: Machine): Promise<Finding> {
  const { files, network, signal } = machine;
  if (!kubeletCredential(files)) return notJoined;
  if (await lacksServingCertificate(machine)) {
    const seen =
      'The kubelet has asked the cluster for a serving certificate (server-tls-bootstrap), and has none yet.';
    return found(diagnose('kubelet-certificate-pending', seen));
  }
  const admin = readKubeconfig(files, 'admin');
  const server = localApiServer(machine);
  if (!admin || !server) return fine('The kubelet is not waiting for a serving certificate.');
  const node = await nodeName(machine);
  const finding = await runCheck(checkKubeletPath, { api: { ...admin, server, network, signal }, node });
  // Other checks explain an API server or a kubelet that is down.
  if (finding.result === 'could-not-tell' && !finding.isLate)
    return skipped(`It could not be tried: ${finding.evidence}`);
  const isKubeletDown = finding.result === 'problem' && !(await machine.kubelet.unit(machine)).active;
  return isKubeletDown ? skipped('The kubelet is not running.') : finding;
}

async function lacksServingCertificate({ files, network, signal }: Machine): Promise<boolean> {
  if (!/^serverTLSBootstrap: true/m.test(files.text(hostPaths.kubeletConfig) ?? '')) return false;
  // Without a certificate, the kubelet ends every handshake with this alert.
  const handshake = network.request({ url: 'https://127.0.0.1:10250/healthz', tls: 'unverified', signal });
  return handshake.then(
    () => false,
    (error: unknown) => errorMessage(error).includes('alert internal error'),
  );
}
