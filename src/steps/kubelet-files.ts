import { giveKubeletCredential, kubeletCredential } from '../bottlerocket/kubelet-files.ts';
import { act, done } from '../engine/step.ts';
import { kubeconfigPath, pkiPath, readCa, readClusterDns, readKubeconfig, readManifest } from '../kubeadm/outputs.ts';
import { flagOf, parsePod } from '../kubernetes/manifest.ts';
import { knownCa } from '../node/credentials/api.ts';
import { localPhase, withCluster } from '../node/kubeadm-call.ts';
import type { ActionContext, Context, Step } from '../node/step.ts';
import { becomesTrue, childAbort } from '../system/poll.ts';

const label = "kubeadm's kubelet-start";

/** The host runs the kubelet, so this phase serves only to learn the cluster's CA and DNS address. */
export const kubeletStart: Step = {
  name: 'kubelet-start',
  async look(context) {
    const { files, host, profile } = context;
    const knowsDns = (await host.kubernetes(context))['cluster-dns-ip'] || readClusterDns(files);
    if (profile.init)
      return knowsDns ? done() : act(label, (writers) => localPhase(context, writers, ['kubelet-start']));
    // Once the kubelet has joined, the phase would refuse its Node, and the token may be gone.
    if ((await knownCa(context)) && (knowsDns || kubeletCredential(files))) return done();
    return act(label, (writers) => runUntilOutputs(context, writers));
  },
};

/** The phase goes on to wait for files that Bottlerocket's kubelet never writes, so we stop it. */
async function runUntilOutputs(context: Context, { files, disk, kubeadm }: ActionContext): Promise<void> {
  const hasOutputs = (): boolean => readCa(files) !== undefined && readClusterDns(files) !== undefined;
  if (files.exists(pkiPath('ca.crt')) && !readCa(files)) disk.moveAside(pkiPath('ca.crt'));
  await withCluster(context, { byToken: true }, async (call) => {
    const phase = childAbort(call.signal);
    becomesTrue(hasOutputs, Number.POSITIVE_INFINITY, phase.signal).then(phase.abort, () => {});
    try {
      await kubeadm.run(['join', 'phase', 'kubelet-start'], { ...call, signal: phase.signal });
    } catch (error) {
      if (!hasOutputs()) throw error;
    } finally {
      phase.abort();
      // This file holds the token, and nothing reads it.
      disk.discard(kubeconfigPath('bootstrap-kubelet'));
    }
  });
}

/**
 * The first kubelet starts with the certificate that kubeadm made for it, as it does on other systems. Asking for one
 * would mean waiting until the controller manager has started every controller.
 */
export const kubeletCertificate: Step = {
  name: 'kubelet-certificate',
  async look(context) {
    const { files, host } = context;
    if (kubeletCredential(files)) return done();
    const made = readKubeconfig(files, 'kubelet')?.tls;
    const isStandalone = (await host.kubernetes(context))['standalone-mode'];
    // Bottlerocket's kubelet never rotates its certificate, so a lifetime that the user chose matters.
    const ownLifetime = flagOf(parsePod(readManifest(files, 'kube-controller-manager')), 'cluster-signing-duration');
    if (!made || !isStandalone || ownLifetime) return done('the kubelet will ask the cluster for one');
    return act('writing files', ({ disk }) => giveKubeletCredential(disk, made.cert + made.key));
  },
};
