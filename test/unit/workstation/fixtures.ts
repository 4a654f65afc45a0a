import { judgeEtcd } from '../../../src/etcd/health/judge.ts';
import { statusOf } from '../etcd/health/evidence.ts';

export const now = Date.parse('2026-06-01T12:00:00Z');
export const minutesAgo = (minutes) => new Date(now - minutes * 60_000).toISOString();

export const role = 'node-role.kubernetes.io/control-plane';
export const marked = { [role]: '', 'node.kubernetes.io/exclude-from-external-load-balancers': '' };
export const tainted = [{ key: role, effect: 'NoSchedule' }];

export function node(
  name,
  { labels = {}, taints = [], age = 60, conditions = [], address = '10.0.0.1', ...spec } = {},
) {
  return {
    metadata: { name, creationTimestamp: minutesAgo(age), labels, annotations: {}, managedFields: [] },
    spec: { providerID: 'vsphere://1', taints, ...spec },
    status: {
      addresses: [{ address }],
      conditions: [...conditions, { type: 'Ready', status: 'True' }],
      images: [],
      nodeInfo: {
        machineID: '',
        systemUUID: '',
        kubeletVersion: 'v1.34.3-eks-1',
        osImage: 'Bottlerocket OS 1.50.0 (vmware-k8s-1.34)',
      },
    },
  };
}

export function pod(component, nodeName, ready = 'True') {
  const status = { conditions: [{ type: 'Ready', status: ready }] };
  return { metadata: { labels: { component } }, spec: { nodeName, containers: [] }, status };
}

export function member(name, { isLearner = false, address = '10.0.0.1' } = {}) {
  return { id: `id-${name}`, name, isLearner, peerUrls: [`https://${address}:2380`], clientUrls: [] };
}

/** Nothing is at the addresses of the `silent` members, and the others have lost them. */
export function stacked(members, silent = []) {
  const answering = members.filter(({ name }) => name && !silent.includes(name));
  const silenceOf = ({ name }) => (silent.includes(name) ? 'unreachable' : 'refused');
  const evidence = {
    installer: 'kubeadm',
    askedAt: 0,
    list: { members, linearizable: true },
    statuses: new Map(answering.map(({ id }) => [id, statusOf()])),
    silences: new Map(members.filter((one) => !answering.includes(one)).map((one) => [one.id, silenceOf(one)])),
    peers: new Map(answering.map(({ id }) => [id, []])),
  };
  return { kind: 'stacked', health: judgeEtcd(evidence, 0) };
}
