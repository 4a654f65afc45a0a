import { kubeletCredential } from '../bottlerocket/kubelet.ts';
import { requireApi } from '../checks/cluster-access.ts';
import { initConfigOf } from '../checks/machine.ts';
import { done, waiting } from '../engine/step.ts';
import { isAddonDisabled } from '../kubeadm/config.ts';
import { getClusterConfiguration, hasDnsService } from '../kubernetes/resources.ts';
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
    const dns = isWanted('coredns', 'dns');
    const phase =
      (dns && phaseOnce(context, ['addon', 'coredns'])) ||
      (isWanted('kube-proxy', 'proxy') && phaseOnce(context, ['addon', 'kube-proxy'], { podsBypassing: [] }));
    if (phase) return phase;
    return !dns || (await hasDnsService(await requireApi(context))) ? done() : waiting('the kube-dns Service');
  },
};
