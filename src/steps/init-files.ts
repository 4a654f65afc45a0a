import { waiting } from '../engine/step.ts';
import { externalEtcdEndpoints } from '../kubeadm/config.ts';
import { pkiPath, readCa } from '../kubeadm/outputs.ts';
import { localPhase } from '../node/kubeadm-call.ts';
import type { ActionContext, Step } from '../node/step.ts';
import { bareHost } from '../system/addresses.ts';
import {
  componentKubeconfigs,
  componentManifests,
  controlPlanePairs,
  ensure,
  keyPair,
  kubeconfig,
  manifest,
} from './artifacts.ts';
import { currencyOf, extraNamesIn } from './inputs.ts';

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
    return ensure(context, all, "kubeadm's control-plane and etcd", write, await currencyOf(context, undefined));
  },
};
