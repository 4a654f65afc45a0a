import { getClusterConfiguration } from '../kubernetes/resources.ts';
import { requireApi } from './credentials/api.ts';
import { reusing } from './machine.ts';

/** Long enough to serve steps that follow one another, and too short to outlast a correction and its `retry`. */
const freshFor = 400;

/** The cluster's kubeadm-config. An answer is reused briefly, as a repeated request would have to wait for its turn. */
export const clusterConfiguration = reusing(
  async (machine) => getClusterConfiguration(await requireApi(machine)),
  (configuration) => (configuration ? freshFor : 0),
);
