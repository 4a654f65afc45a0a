import type { KubernetesSettings } from '../bottlerocket/host-settings.ts';
import { kubeletCredential } from '../bottlerocket/kubelet.ts';
import { hostPaths } from '../bottlerocket/paths.ts';
import { checkToken, joinToken, knownCa, requireApi } from '../checks/cluster-access.ts';
import { checkKubelet } from '../checks/host.ts';
import { joinConfigOf, nodeName } from '../checks/machine.ts';
import { ownNode, providerProblem } from '../checks/node.ts';
import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { act, blocked, done, waiting } from '../engine/step.ts';
import { pkiPath, readClusterDns } from '../kubeadm/outputs.ts';
import { errorMessage } from '../system/errors.ts';
import { readFile } from '../system/files.ts';
import type { BootstrapStep, Context } from './context.ts';
import { initToken } from './kubeadm-call.ts';

const switching = 'taking the kubelet out of standalone mode';

export const kubelet: BootstrapStep = {
  name: 'kubelet',
  async look(context) {
    const { host, journal } = context;
    const current = await host.kubernetes(context);
    const wanted = await wantedSettings(context, current);
    const isRendered = () => showsInFiles({ ...current, ...wanted });
    const write = async (): Promise<void> => {
      await checkToken(context);
      await host.write(wanted, isRendered, context);
    };
    // Every write restarts the kubelet, even one that changes nothing.
    const differs = Object.entries(wanted).some(([key, value]) => current[key as keyof KubernetesSettings] !== value);
    if (differs || !isRendered()) return act(switching, write);

    const node = await ownNode(context);
    if (!node) {
      await checkToken(context);
      // The host may have rendered the files and failed to restart the kubelet.
      const again = context.number > 1 && context.once(switching, write);
      return again || waiting('the Node to register', () => explainNoNode(context));
    }
    journal.update({ node: { name: node.metadata.name, registered: true } });
    // The first node cannot wait: the cloud provider is installed only once the cluster is up.
    const problem = context.settings.waitForProviderId && joinConfigOf(context) && providerProblem(node);
    return problem ? blocked(problem) : done();
  },
};

async function wantedSettings(context: Context, current: KubernetesSettings): Promise<KubernetesSettings> {
  const base64 = (text = '') => Buffer.from(text).toString('base64');
  const join = joinConfigOf(context);
  const wanted: KubernetesSettings = { 'authentication-mode': 'tls', 'standalone-mode': false };
  if (!kubeletCredential() || !current['api-server'] || !current['cluster-certificate']) {
    const server = join ? `https://${join.endpoint}` : (await requireApi(context)).server;
    // The host may store the URL with a slash added.
    wanted['api-server'] = current['api-server'] === `${server}/` ? current['api-server'] : server;
    wanted['cluster-certificate'] = base64(await knownCa(context));
    wanted['bootstrap-token'] = join ? joinToken(join) : await initToken(context);
  }
  const dns = current['cluster-dns-ip'] ? [] : (readClusterDns() ?? []);
  if (dns.length > 0) wanted['cluster-dns-ip'] = dns.length === 1 ? dns[0] : dns;
  const [certificate, key] = ['kubelet-serving.crt', 'kubelet-serving.key'].map((name) => readFile(pkiPath(name)));
  if (context.userData.role !== 'WorkerJoin' && certificate && key) {
    Object.assign(wanted, { 'server-certificate': base64(certificate), 'server-key': base64(key) });
  }
  return wanted;
}

/** Whether the host has rendered them, judged by the values that show in the kubelet's files. */
function showsInFiles(wanted: KubernetesSettings): boolean {
  const shows = (path: string, value: string | undefined) => !value || (readFile(path)?.includes(value) ?? false);
  return (
    shows(hostPaths.kubeletBootstrapConfig, wanted['bootstrap-token']) &&
    shows(hostPaths.kubeletCa, wanted['cluster-certificate'] && 'END CERTIFICATE') &&
    shows(hostPaths.kubeletConfig, [wanted['cluster-dns-ip']].flat()[0])
  );
}

async function explainNoNode(context: Context): Promise<Diagnosis> {
  const { problem, evidence } = await checkKubelet(context).catch((error: unknown) => ({
    problem: undefined,
    evidence: errorMessage(error),
  }));
  return problem ?? diagnose('node-not-registered', `Node ${await nodeName(context)} has not registered. ${evidence}`);
}
