import { holdsChanges, type KubernetesSettings } from '../../bottlerocket/host-settings.ts';
import { isRenderedStandalone, kubeletCredential } from '../../bottlerocket/kubelet-files.ts';
import { kubeletRestart } from '../../bottlerocket/kubelet-restart.ts';
import { hostPaths } from '../../bottlerocket/paths.ts';
import { runCheck } from '../../checks/finding.ts';
import { checkKubelet } from '../../checks/node/kubelet.ts';
import { whyNoNode } from '../../checks/node/registration.ts';
import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import { act, blocked, done, once, waiting } from '../../engine/step.ts';
import { pkiPath, readClusterDns } from '../../kubeadm/outputs.ts';
import { getClusterDns } from '../../kubernetes/resources.ts';
import { joinToken, knownCa, provenTokenApi, requireApi } from '../../node/credentials/api.ts';
import { lookUpNode, providerProblem, registrationRefusal } from '../../node/identity/own-node.ts';
import { initToken } from '../../node/kubeadm-call.ts';
import { ownApiServer, usesOwnApiServer } from '../../node/kubelet/server.ts';
import type { Action, Context, Step, Verdict } from '../../node/step.ts';
import { listsAddress } from '../../system/network/addresses.ts';

/** Gives the kubelet the cluster, and waits for its Node. */
export const kubelet = {
  name: 'kubelet',
  async look(context: Context): Promise<Verdict> {
    const { files, host, profile, settings, attempt } = context;
    const current = await host.kubernetes(context);
    const wanted = await wantedSettings(context, current);
    const isRendered = (): boolean => showsInFiles(context, { ...current, ...wanted });
    const write = (always: boolean): Action =>
      act('taking the kubelet out of standalone mode', async (writers) => {
        await assertTokenIfNeeded(context);
        await writers.host.write(wanted, isRendered, writers, always);
      });
    // Every write restarts the kubelet, even one that changes nothing.
    if (!holdsChanges(current, wanted) || !isRendered()) return write(false);

    const { name, node, conflict, isLeftOver } = await lookUpNode(context);
    if (conflict) return blocked(conflict);
    if (!node) {
      await assertTokenIfNeeded(context);
      // This node's API server may be waiting for the promotion, which waits for the Node.
      const endpoint = profile.join && `https://${profile.join.endpoint}`;
      if (endpoint && usesOwnApiServer(files, current) && endpoint !== ownApiServer(files)) return pointAt(endpoint);
      // The host may have rendered the files and failed to restart the kubelet.
      const again = attempt.number > 1 && once(context, write(true));
      return again || waiting('the Node to register', () => explainNoNode(context, name, isLeftOver));
    }
    // A Node from before the write proves nothing about the kubelet that is only now starting.
    if (kubeletRestart(files).isUnderWay) return waiting('the kubelet to restart');
    // The first node cannot wait, because the cloud provider is installed only once the cluster is up.
    const problem = settings.waitForProviderId && !profile.isFirst && providerProblem(node);
    return { ...(problem ? blocked(problem) : done()), facts: { node: { name, registered: true } } };
  },
} satisfies Step;

export function showsServer({ files }: Pick<Context, 'files'>, server: string): boolean {
  return files.text(hostPaths.kubeletBootstrapConfig)?.includes(server) ?? false;
}

/** `always` restarts the kubelet even if it seems to have that server already. */
export function pointAt(server: string, always = false): Action {
  return act(`pointing the kubelet at ${server}`, (writers) =>
    writers.host.write({ 'api-server': server }, () => showsServer(writers, server), writers, always),
  );
}

async function assertTokenIfNeeded(context: Context): Promise<void> {
  const { join } = context.profile;
  if (join && !kubeletCredential(context.files)) await provenTokenApi(context, join);
}

async function wantedSettings(context: Context, current: KubernetesSettings): Promise<KubernetesSettings> {
  const { files, profile } = context;
  const { join } = profile;
  const base64 = (text = ''): string => Buffer.from(text).toString('base64');
  const wanted: KubernetesSettings = { 'authentication-mode': 'tls', 'standalone-mode': false };
  if (!kubeletCredential(files) || !current['api-server'] || !current['cluster-certificate']) {
    const server = join ? `https://${join.endpoint}` : (await requireApi(context)).server;
    // The host may store the URL with a slash added.
    wanted['api-server'] = current['api-server'] === `${server}/` ? current['api-server'] : server;
    wanted['cluster-certificate'] = base64(await knownCa(context));
    wanted['bootstrap-token'] = join ? joinToken(context, join) : await initToken(context);
  }
  const dns = current['cluster-dns-ip'] ? [] : await clusterDns(context, current);
  if (dns.length > 0) wanted['cluster-dns-ip'] = dns.length === 1 ? dns[0] : dns;
  const [certificate, key] = ['kubelet-serving.crt', 'kubelet-serving.key'].map((name) => files.text(pkiPath(name)));
  if (profile.kind === 'control-plane' && certificate && key) {
    wanted['server-certificate'] = base64(certificate);
    wanted['server-key'] = base64(key);
  }
  return wanted;
}

async function clusterDns(context: Context, current: KubernetesSettings): Promise<string[]> {
  const fromKubeadm = readClusterDns(context.files);
  if (fromKubeadm) return fromKubeadm;
  // kubeadm's phase refuses a node that has joined, as one has whose host then lost its settings.
  const hasLostSettings = kubeletCredential(context.files) && !current['api-server'];
  return hasLostSettings ? getClusterDns(await requireApi(context)) : [];
}

/** Whether the host has rendered the settings, judged by the values that show in the kubelet's files. */
function showsInFiles({ files }: Context, wanted: KubernetesSettings): boolean {
  const read = (path: string): string => files.text(path) ?? '';
  const [dns] = [wanted['cluster-dns-ip']].flat();
  const hasToken = read(hostPaths.kubeletBootstrapConfig).includes(wanted['bootstrap-token'] ?? '');
  const hasCa = !wanted['cluster-certificate'] || read(hostPaths.kubeletCa).includes('END CERTIFICATE');
  const hasDns = !dns || listsAddress(read(hostPaths.kubeletConfig), dns);
  return hasToken && hasCa && hasDns && !isRenderedStandalone(files);
}

async function explainNoNode(context: Context, name: string, isLeftOver?: boolean): Promise<Diagnosis> {
  const refusal = await registrationRefusal(context);
  if (refusal) return refusal;
  const finding = await runCheck(checkKubelet, context);
  if (finding.result === 'problem') return finding.problem;
  const cause = await whyNoNode(context, name, isLeftOver);
  return cause.id === 'node-not-registered' ? { ...cause, seen: `${cause.seen}\n${finding.evidence}` } : cause;
}
