import { advertiseAddress } from '../checks/address.ts';
import { requireApi } from '../checks/cluster-access.ts';
import { preparedForStackedEtcd } from '../kubeadm/outputs.ts';
import { getClusterConfiguration } from '../kubernetes/resources.ts';
import { bareHost } from '../system/network.ts';
import { proxyUrl } from '../system/proxy.ts';
import { componentKubeconfigs, controlPlanePairs, ensure, kubeconfig, manifest } from './artifacts.ts';
import type { BootstrapStep, Context } from './context.ts';
import { clusterPhase } from './kubeadm-call.ts';

export const controlPlanePrepare: BootstrapStep = {
  name: 'control-plane-prepare',
  look(context) {
    const artifacts = [
      ...controlPlanePairs(context, preparedForStackedEtcd()),
      kubeconfig('admin'),
      ...componentKubeconfigs(context),
      manifest('kube-apiserver', advertiseAddress(context)),
      manifest('kube-controller-manager'),
      manifest('kube-scheduler'),
    ];
    return ensure(context, artifacts, "kubeadm's control-plane-prepare", async () => {
      const podsBypassing = proxyUrl() ? await externalEtcdHosts(context) : [];
      await clusterPhase(context, ['join', 'phase', 'control-plane-prepare', 'all'], { podsBypassing });
    });
  },
};

async function externalEtcdHosts(context: Context): Promise<string[]> {
  const configuration = await getClusterConfiguration(await requireApi(context));
  return configuration?.etcd.external?.endpoints.map(bareHost) ?? [];
}
