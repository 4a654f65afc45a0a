import { isIP } from 'node:net';
import type { Diagnosis } from '../../../diagnoses/diagnosis.ts';
import { onNode, shellWord } from '../../../diagnoses/shell.ts';
import type { ClusterNode } from '../objects.ts';
import { key, setArguments } from './host-container.ts';

const needingSsh: Diagnosis['id'][] = [
  'cluster-unreachable',
  'node-unreachable',
  'no-such-node',
  'not-admitted',
  'pod-not-started',
];

/** An API server that has lost its etcd still answers, but can store no pod. */
const etcdFailure = /etcdserver:|answered 5\d\d|context deadline exceeded|Timeout: request did not complete/;

export function needsSsh({ id, seen }: Diagnosis): boolean {
  return needingSsh.includes(id) || (id === 'request-failed' && etcdFailure.test(seen));
}

/** The commands that do the same work without the cluster: a login, and then what to type in the admin container. */
export function sshRoute(node: ClusterNode | undefined, commands: string[]): string[] {
  const address = node?.status.addresses.find((entry) => isIP(entry.address))?.address;
  return [`ssh -i KEY ec2-user@${address ?? 'ADDRESS'}`, ...commands];
}

export function rescueByHand(image: string): string[] {
  // A short run can disable the container again before the loop has seen it.
  const isOver = `apiclient get settings.${key}.enabled | grep -q false`;
  return [
    `apiclient ${setArguments({ source: image, enabled: true }).map(shellWord).join(' ')}`,
    // `exec` finds no container until the host has pulled the image, and `status` no run for a moment after that.
    `until ${onNode('logs')} >/dev/null || ${isOver}; do sleep 1; done`,
    onNode('status --watch'),
  ];
}
