import { kubeletCredential } from '../bottlerocket/kubelet-files.ts';
import { act, done, once, waiting } from '../engine/step.ts';
import { externalEtcdEndpoints, isAddonDisabled } from '../kubeadm/config.ts';
import { pkiPath, readCa } from '../kubeadm/outputs.ts';
import { deleteDnsDeployment, getClusterConfiguration, hasDnsService } from '../kubernetes/resources.ts';
import { requireApi } from '../node/credentials/api.ts';
import { clusterPhase, localPhase, type PhaseOptions } from '../node/kubeadm-call.ts';
import type { Action, ActionContext, Context, Step } from '../node/step.ts';
import { bareHost } from '../system/network/addresses.ts';
import {
  compareInputs,
  componentKubeconfigs,
  componentManifests,
  controlPlanePairs,
  ensure,
  extraNamesIn,
  keyPair,
  kubeconfig,
  manifest,
} from './artifacts.ts';

export const certs: Step = {
  name: 'certs',
  look(context) {
    const authorities = ['ca', 'front-proxy-ca', 'sa', ...(context.profile.etcd === 'stacked' ? ['etcd/ca'] : [])];
    const names = context.profile.init?.documents.flatMap(extraNamesIn) ?? [];
    const pairs = [...authorities.map((name) => keyPair(context, pkiPath(name))), ...controlPlanePairs(context, names)];
    return ensure(context, pairs, "kubeadm's certs", (writers) => localPhase(context, writers, ['certs', 'all']));
  },
};

export const kubeconfigs: Step = {
  name: 'kubeconfig',
  look(context) {
    // Cluster API supplies the CA. If it has not, the `certs` step is making one.
    if (!readCa(context.files)) return waiting('the CA');
    const ofClients = ['admin', 'super-admin', 'kubelet'].map((name) => kubeconfig(context, name));
    const all = [...ofClients, ...componentKubeconfigs(context)];
    return ensure(context, all, "kubeadm's kubeconfig", (writers) =>
      localPhase(context, writers, ['kubeconfig', 'all']),
    );
  },
};

export const manifests: Step = {
  name: 'manifests',
  async look(context) {
    const { etcd, address, init } = context.profile;
    const all = componentManifests(context);
    if (etcd === 'stacked') all.push(manifest(context, 'etcd', address));
    const write = async (writers: ActionContext): Promise<void> => {
      const podsBypassing = externalEtcdEndpoints(init?.documents ?? []).map(bareHost);
      await localPhase(context, writers, ['control-plane', 'all'], { podsBypassing });
      if (etcd === 'stacked') await localPhase(context, writers, ['etcd', 'local']);
    };
    return ensure(context, all, "kubeadm's control-plane and etcd", write, await compareInputs(context, undefined));
  },
};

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
