import { existsSync, rmSync } from 'node:fs';
import { kubeletCredential } from '../bottlerocket/kubelet.ts';
import { knownCa } from '../checks/cluster-access.ts';
import { initConfigOf } from '../checks/machine.ts';
import { act, done } from '../engine/step.ts';
import { kubeconfigPath, pkiPath, readCa, readClusterDns } from '../kubeadm/outputs.ts';
import { moveAside } from '../system/files.ts';
import { becomesTrue, childAbort } from '../system/poll.ts';
import type { BootstrapStep, Context } from './context.ts';
import { localPhase, withCluster } from './kubeadm-call.ts';

/** The host runs the kubelet, so this phase serves only to learn the cluster's CA and DNS address. */
export const kubeletStart: BootstrapStep = {
  name: 'kubelet-start',
  async look(context) {
    const knowsDns = (await context.host.kubernetes(context))['cluster-dns-ip'] || readClusterDns();
    const label = "kubeadm's kubelet-start";
    if (initConfigOf(context)) return knowsDns ? done() : act(label, () => localPhase(context, ['kubelet-start']));
    // Once the kubelet has joined, the phase would refuse its Node, and the token may be gone.
    if ((await knownCa(context)) && (knowsDns || kubeletCredential())) return done();
    return act(label, () => runUntilOutputs(context));
  },
};

/** The phase goes on to wait for files that Bottlerocket's kubelet never writes, so it is stopped. */
async function runUntilOutputs(context: Context): Promise<void> {
  const hasOutputs = () => readCa() !== undefined && readClusterDns() !== undefined;
  if (existsSync(pkiPath('ca.crt')) && !readCa()) moveAside(pkiPath('ca.crt'));
  await withCluster(context, { byToken: true }, async (call) => {
    const phase = childAbort(call.signal);
    becomesTrue(hasOutputs, Number.POSITIVE_INFINITY, phase.signal).then(phase.abort, () => {});
    try {
      await context.kubeadm.run(['join', 'phase', 'kubelet-start'], { ...call, signal: phase.signal });
    } catch (error) {
      if (!hasOutputs()) throw error;
    } finally {
      phase.abort();
      // It holds the token, and nothing reads it.
      rmSync(kubeconfigPath('bootstrap-kubelet'), { force: true });
    }
  });
}
