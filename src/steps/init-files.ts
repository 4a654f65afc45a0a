import { advertiseAddress } from '../checks/address.ts';
import { initConfigOf } from '../checks/machine.ts';
import { waiting } from '../engine/step.ts';
import { externalEtcdEndpoints } from '../kubeadm/config.ts';
import { pkiPath, readCa } from '../kubeadm/outputs.ts';
import { bareHost } from '../system/network.ts';
import { componentKubeconfigs, controlPlanePairs, ensure, keyPair, kubeconfig, manifest } from './artifacts.ts';
import type { BootstrapStep, Context } from './context.ts';
import { localPhase } from './kubeadm-call.ts';

const isStacked = (context: Context): boolean => !initConfigOf(context)?.externalEtcd;

export const certs: BootstrapStep = {
  name: 'certs',
  look(context) {
    const authorities = ['ca', 'front-proxy-ca', 'sa', ...(isStacked(context) ? ['etcd/ca'] : [])];
    const pairs = [
      ...authorities.map((name) => keyPair(pkiPath(name))),
      ...controlPlanePairs(context, isStacked(context)),
    ];
    return ensure(context, pairs, "kubeadm's certs", () => localPhase(context, ['certs', 'all']));
  },
};

export const kubeconfigs: BootstrapStep = {
  name: 'kubeconfig',
  look(context) {
    // Cluster API supplies the CA. Without it, the step beside this one is making it.
    if (!readCa()) return waiting('the CA');
    const files = [...['admin', 'super-admin', 'kubelet'].map(kubeconfig), ...componentKubeconfigs(context)];
    return ensure(context, files, "kubeadm's kubeconfig", () => localPhase(context, ['kubeconfig', 'all']));
  },
};

export const manifests: BootstrapStep = {
  name: 'manifests',
  look(context) {
    const address = advertiseAddress(context);
    const files = [
      manifest('kube-apiserver', address),
      manifest('kube-controller-manager'),
      manifest('kube-scheduler'),
    ];
    if (isStacked(context)) files.push(manifest('etcd', address));
    return ensure(context, files, "kubeadm's control-plane and etcd", async () => {
      const podsBypassing = externalEtcdEndpoints(initConfigOf(context)?.documents ?? []).map(bareHost);
      await localPhase(context, ['control-plane', 'all'], { podsBypassing });
      if (isStacked(context)) await localPhase(context, ['etcd', 'local']);
    });
  },
};
