export type { KubeNode, Member } from './cluster/clients.ts';
export { clientUrl, peerUrl } from './cluster/etcd.ts';
export { FAILS_AFTER_PROMOTION, RUNS_ETCD_PHASE } from './kubeadm-faults.ts';
export { Lab } from './lab.ts';
export type { LabNode, ProductState } from './node.ts';
export type { LabOptions, NodeOptions } from './options.ts';
export { scenario, withLab } from './scenario.ts';
export { labSecrets, secretsIn } from './secrets.ts';
export { Hopeless, until } from './until.ts';
