import { type ClusterConfiguration, getClusterConfiguration } from '../kubernetes/resources.ts';
import type { NetworkReader } from '../system/network/network.ts';
import { requireApi } from './credentials/api.ts';
import type { Machine } from './machine.ts';

/** Long enough to serve steps that follow one another, and too short to outlast a correction and its `retry`. */
const freshFor = 400;

const latest = new WeakMap<NetworkReader, { at: number; configuration: ClusterConfiguration }>();

/** The cluster's kubeadm-config. An answer is reused briefly, as a repeated request would have to wait for its turn. */
export async function clusterConfiguration(machine: Machine): Promise<ClusterConfiguration | undefined> {
  const known = latest.get(machine.network);
  if (known && performance.now() - known.at < freshFor) return known.configuration;
  const configuration = await getClusterConfiguration(await requireApi(machine));
  if (configuration) latest.set(machine.network, { at: performance.now(), configuration });
  return configuration;
}
