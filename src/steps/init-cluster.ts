import { kubeletCredential } from '../bottlerocket/kubelet-files.ts';
import { act, done, once, waiting } from '../engine/step.ts';
import { isAddonDisabled } from '../kubeadm/config.ts';
import { deleteDnsDeployment, getClusterConfiguration, hasDnsService } from '../kubernetes/resources.ts';
import { requireApi } from '../node/credentials.ts';
import { clusterPhase, type PhaseOptions } from '../node/kubeadm-call.ts';
import type { Action, Context, Step } from '../node/step.ts';

/** These phases create many objects and are safe to repeat, so each attempt runs them, in case one was cut short. */
function phaseOnce(context: Context, args: string[], options?: PhaseOptions): Action | undefined {
  const label = `kubeadm's ${args.join(' ')}`;
  return once(
    context,
    act(label, (writers) => clusterPhase(context, writers, ['init', 'phase', ...args], options)),
  );
}

export const bootstrapToken: Step = {
  name: 'bootstrap-token',
  look: (context) => (kubeletCredential(context.files) ? done() : (phaseOnce(context, ['bootstrap-token']) ?? done())),
};

export const uploadConfig: Step = {
  name: 'upload-config',
  async look(context) {
    const phase = phaseOnce(context, ['upload-config', 'all']);
    if (phase) return phase;
    const configuration = await getClusterConfiguration(await requireApi(context));
    return configuration ? done() : waiting('the kubeadm-config ConfigMap');
  },
};

export const addons: Step = {
  name: 'addon',
  async look(context) {
    const { documents = [], skipPhases = [] } = context.profile.init ?? {};
    const isWanted = (name: string, key: 'dns' | 'proxy'): boolean =>
      !skipPhases.includes('addon') && !skipPhases.includes(`addon/${name}`) && !isAddonDisabled(documents, key);
    const api = await requireApi(context);
    // The CoreDNS phase makes the Service last, so the Service shows that the phase is complete.
    if (isWanted('coredns', 'dns') && !(await hasDnsService(api))) {
      return act("kubeadm's addon coredns", async (writers) => {
        // kubeadm tries to upgrade a Deployment that an interrupted run left, and fails on a CoreDNS that it does not know.
        if (context.attempt.number > 1) await deleteDnsDeployment({ ...api, writer: writers.cluster });
        await clusterPhase(context, writers, ['init', 'phase', 'addon', 'coredns']);
      });
    }
    if (!isWanted('kube-proxy', 'proxy')) return done();
    return phaseOnce(context, ['addon', 'kube-proxy'], { podsBypassing: [] }) ?? done();
  },
};
