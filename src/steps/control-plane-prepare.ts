import { getClusterConfiguration } from '../kubernetes/resources.ts';
import { requireApi } from '../node/credentials.ts';
import { clusterPhase } from '../node/kubeadm-call.ts';
import type { Context, Step } from '../node/step.ts';
import { bareHost } from '../system/addresses.ts';
import { proxyUrl } from '../system/proxy.ts';
import { componentKubeconfigs, componentManifests, controlPlanePairs, ensure, kubeconfig } from './artifacts.ts';

export const controlPlanePrepare: Step = {
  name: 'control-plane-prepare',
  look(context) {
    const artifacts = [
      ...controlPlanePairs(context),
      kubeconfig(context, 'admin'),
      ...componentKubeconfigs(context),
      ...componentManifests(context),
    ];
    return ensure(context, artifacts, "kubeadm's control-plane-prepare", async (hands) => {
      const podsBypassing = proxyUrl(context.env) ? await externalEtcdHosts(context) : [];
      await clusterPhase(context, hands, ['join', 'phase', 'control-plane-prepare', 'all'], { podsBypassing });
    });
  },
};

async function externalEtcdHosts(context: Context): Promise<string[]> {
  const configuration = await getClusterConfiguration(await requireApi(context));
  return configuration?.etcd.external?.endpoints.map(bareHost) ?? [];
}
