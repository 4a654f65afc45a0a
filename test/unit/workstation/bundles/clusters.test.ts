import { expect, test } from 'vitest';
import { readClusterList } from '../../../../src/workstation/bundles/clusters.ts';
import { source } from './fixtures.ts';

const apiVersion = 'anywhere.eks.amazonaws.com/v1alpha1';
const machines = (name) => ({ machineGroupRef: { kind: 'VSphereMachineConfig', name } });
const child = (kind, name, generation, namespace = 'default') => ({
  apiVersion,
  kind,
  metadata: { name, namespace, generation },
  spec: {},
});
const others = [child('VSphereDatacenterConfig', 'dc', 1), child('FluxConfig', 'git', 2), child('OIDCConfig', 'id', 1)];
const machineConfigs = (generation) => [
  child('VSphereMachineConfig', 'shared', 9, 'elsewhere'),
  child('VSphereMachineConfig', 'shared', generation),
  child('VSphereMachineConfig', 'unrelated', 5),
];

function clusterWith(children, childrenReconciledGeneration) {
  const spec = {
    kubernetesVersion: '1.34',
    datacenterRef: { kind: 'VSphereDatacenterConfig', name: 'dc' },
    gitOpsRef: { kind: 'FluxConfig', name: 'git' },
    identityProviderRefs: [{ kind: 'OIDCConfig', name: 'id' }],
    controlPlaneConfiguration: machines('shared'),
    workerNodeGroupConfigurations: [machines('shared')],
  };
  const status = { reconciledGeneration: 1, childrenReconciledGeneration };
  const items = [{ ...child('Cluster', 'shop', 1), spec, status }, ...children];
  return readClusterList(source(JSON.stringify({ items }))).clusters[0];
}

const otherKinds = others.map(({ kind }) => kind);

test.each([
  ['all is reconciled', [...others, ...machineConfigs(3)], 7, false, []],
  ['a machine config was edited', [...others, ...machineConfigs(4)], 7, true, []],
  ['a machine config was made anew', [...others, ...machineConfigs(1)], 7, true, []],
  ['the listed children alone exceed the sum', machineConfigs(5), 7, true, []],
  ['unlisted children may hide a change', machineConfigs(4), 7, false, otherKinds],
  ['the controller records no sum', machineConfigs(4), undefined, false, []],
])('%s', (_, children, reconciled, changing, unlisted) => {
  expect(clusterWith(children, reconciled)).toMatchObject({ changing, unlisted });
});
