import { isRenderedStandalone, kubeletCredential } from '../../bottlerocket/kubelet-files.ts';
import { kubeletRestart } from '../../bottlerocket/kubelet-restart.ts';
import { runCheck } from '../../checks/finding.ts';
import { checkKubelet } from '../../checks/node/kubelet.ts';
import { BlockedError, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { act, done, once, waiting, waitingUntimed } from '../../engine/step.ts';
import { allManifests } from '../../kubeadm/outputs.ts';
import type { Api } from '../../kubernetes/api.ts';
import { minorOf } from '../../kubernetes/resources.ts';
import { clusterConfiguration } from '../../node/cluster-configuration.ts';
import { kubeletApi } from '../../node/credentials/api.ts';
import { leaseRenewedAt, ownApiServer, usesOwnApiServer } from '../../node/kubelet/server.ts';
import { nodeName } from '../../node/machine.ts';
import { kubeVip, logsOf } from '../../node/pods/health.ts';
import { probe } from '../../node/pods/probes.ts';
import type { Context, Step, Verdict } from '../../node/step.ts';
import { pointAt, showsServer } from './register.ts';

/** kubeadm turns ControlPlaneKubeletLocalMode on by default from this minor. */
const firstMinorWithLocalMode = 33;

/**
 * Points the kubelet at this node's API server, where kubeadm would. During an upgrade the endpoint may lead to an
 * older API server, and a kubelet must not be newer than the one that it uses.
 */
export const localKubelet: Step = {
  name: 'local-kubelet',
  begin() {
    let isWanted: boolean | undefined;
    let hasPodsStarted = false;
    return {
      async look(context) {
        hasPodsStarted ||= await canSpareKubelet(context);
        // `wait-control-plane` has the time limit for this.
        if (!hasPodsStarted) return waitingUntimed('the control plane to start');
        isWanted ??= await hasLocalMode(context);
        return isWanted ? lookAtKubelet(context) : done('kubeadm leaves this kubelet on the endpoint');
      },
    };
  },
};

/** The move restarts the kubelet, which meanwhile starts no pod. kube-vip is the last to be handed over. */
async function canSpareKubelet(context: Context): Promise<boolean> {
  const hasKubeVip = kubeVip in allManifests(context.files);
  if (hasKubeVip && (await logsOf(context, kubeVip)).length === 0) return false;
  return !(await probe(context, 'kube-apiserver'));
}

async function hasLocalMode(context: Context): Promise<boolean> {
  const [configuration, version] = await Promise.all([clusterConfiguration(context), context.kubeadm.version(context)]);
  return configuration?.featureGates?.ControlPlaneKubeletLocalMode ?? minorOf(version) >= firstMinorWithLocalMode;
}

async function lookAtKubelet(context: Context): Promise<Verdict> {
  const { files, host, attempt } = context;
  const server = ownApiServer(files);
  const asKubelet = await kubeletApi(context);
  if (!server || !asKubelet) throw new Error("The API server's address or the kubelet's certificate is gone.");
  // This request also proves, before anything is changed, that the kubelet could work there.
  const renewedAt = await askForLease({ ...asKubelet, server }, context);
  if (typeof renewedAt === 'object') return renewedAt;

  if (!usesOwnApiServer(files, await host.kubernetes(context)) || !showsServer(context, server)) return pointAt(server);

  const { startedAt, hasRestarted, isUnderWay } = kubeletRestart(files);
  if (hasRestarted && renewedAt >= startedAt && !isUnderWay) return done(`it uses ${server}`);
  // The host may have rendered the files and failed to restart the kubelet.
  const again = attempt.number > 1 && once(context, pointAt(server, true));
  return (
    again ||
    waiting(hasRestarted ? 'the kubelet to renew its lease' : 'the kubelet to restart', () =>
      whyKubeletIsSilent(context, server),
    )
  );
}

async function askForLease(api: Api, context: Context): Promise<number | Verdict> {
  try {
    return await leaseRenewedAt(api, await nodeName(context));
  } catch (error) {
    if (!(error instanceof BlockedError)) throw error;
    // The cures of a blocked request are about the endpoint, which this is not.
    const seen = `The kubelet cannot use this node's API server. ${error.diagnosis.seen}`;
    return waiting('the API server to accept the kubelet', () => diagnose('static-pod-unhealthy', seen));
  }
}

async function whyKubeletIsSilent(context: Context, server: string): Promise<Diagnosis> {
  const finding = await runCheck(checkKubelet, context);
  if (finding.result === 'problem') return finding.problem;
  return diagnose('step-timed-out', `The kubelet has not reported to ${server}. ${finding.evidence}`);
}

/**
 * Newer releases of the stock entrypoint give the kubelet this node's API server before it has a certificate. Such a
 * kubelet starts no pod until that API server answers, so neither that nor our etcd member could ever start.
 */
export const standaloneKubelet: Step = {
  name: 'standalone-kubelet',
  async look(context) {
    const { files, host } = context;
    if (kubeletCredential(files) || !ownApiServer(files)) return done();
    const settings = await host.kubernetes(context);
    if (settings['standalone-mode'] || !usesOwnApiServer(files, settings)) return done();
    return act('putting the kubelet back into standalone mode', (writers) =>
      writers.host.write({ 'standalone-mode': true }, () => isRenderedStandalone(files), writers),
    );
  },
};
