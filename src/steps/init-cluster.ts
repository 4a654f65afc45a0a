import { kubeletCredential } from '../bottlerocket/kubelet.ts';
import { requireApi } from '../checks/cluster-access.ts';
import { initConfigOf } from '../checks/machine.ts';
import { act, done, waiting } from '../engine/step.ts';
import { isAddonDisabled } from '../kubeadm/config.ts';
import { deleteDnsDeployment, getClusterConfiguration, hasDnsService } from '../kubernetes/resources.ts';
import type { BootstrapStep, Context } from './context.ts';
import { clusterPhase, type PhaseOptions } from './kubeadm-call.ts';

/** These phases create many objects and are safe to repeat, so one that may have been cut short is run again. */
function phaseOnce(context: Context, args: string[], options?: PhaseOptions) {
  return context.once(`kubeadm's ${args.join(' ')}`, () => clusterPhase(context, ['init', 'phase', ...args], options));
}

export const bootstrapToken: BootstrapStep = {
  name: 'bootstrap-token',
  look: (context) => (kubeletCredential() ? done() : (phaseOnce(context, ['bootstrap-token']) ?? done())),
};

export const uploadConfig: BootstrapStep = {
  name: 'upload-config',
  async look(context) {
    const phase = phaseOnce(context, ['upload-config', 'all']);
    if (phase) return phase;
    return (await getClusterConfiguration(await requireApi(context)))
      ? done()
      : waiting('the kubeadm-config ConfigMap');
  },
};

export const addons: BootstrapStep = {
  name: 'addon',
  async look(context) {
    const { documents = [], skipPhases = [] } = initConfigOf(context) ?? {};
    const isWanted = (name: string, key: 'dns' | 'proxy') =>
      !skipPhases.includes('addon') && !skipPhases.includes(`addon/${name}`) && !isAddonDisabled(documents, key);
    const api = await requireApi(context);
    // The phase makes the Service last. Finding its own Deployment it attempts an upgrade, which fails for a CoreDNS
    // newer than it knows; so it is not repeated, and what a run that was cut short has left is first taken away.
    if (isWanted('coredns', 'dns') && !(await hasDnsService(api))) {
      return act("kubeadm's addon coredns", async () => {
        if (context.number > 1) await deleteDnsDeployment(api);
        await clusterPhase(context, ['init', 'phase', 'addon', 'coredns']);
      });
    }
    return (
      (isWanted('kube-proxy', 'proxy') && phaseOnce(context, ['addon', 'kube-proxy'], { podsBypassing: [] })) || done()
    );
  },
};
