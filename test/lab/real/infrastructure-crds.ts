import type { Component } from './providers.ts';
import { API_VERSION, INFRASTRUCTURE_GROUP, plural } from './resources.ts';

function definition(kind: string): Component {
  const anything = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const openAPIV3Schema = { type: 'object', properties: { spec: anything, status: anything } };
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: {
      name: `${plural(kind)}.${INFRASTRUCTURE_GROUP}`,
      // Cluster API reads from this label which version of its contract the CRD keeps.
      labels: { 'cluster.x-k8s.io/v1beta2': API_VERSION },
    },
    spec: {
      group: INFRASTRUCTURE_GROUP,
      scope: 'Namespaced',
      names: { kind, plural: plural(kind) },
      versions: [{ name: API_VERSION, served: true, storage: true, schema: { openAPIV3Schema } }],
      conversion: { strategy: 'None', webhook: undefined },
    },
  };
  return crd;
}

export const INFRASTRUCTURE_CRDS = ['LabCluster', 'LabMachine', 'LabMachineTemplate'].map(definition);
