import { expect, test } from 'vitest';
import { simpleKinds } from '../../../src/diagnoses/actions.ts';
import { commandsOf, withCommands } from '../../../src/diagnoses/commands.ts';
import { bindingNames } from '../../../src/diagnoses/grants.ts';
import { migrate } from '../../../src/diagnoses/stored.ts';
import { commandOf } from './command-of.ts';

const read = (value) => JSON.parse(JSON.stringify(value), migrate);
const stored = (command) => read({ id: 'dead-voter', seen: 'Seen.', cure: 'Cure.', command });
const voter = (name) => ({ name, clientUrl: 'https://[fd00::1]:2379' });
const tls = (pki) => `--cacert ${pki}/ca.crt --cert ${pki}/server.crt --key ${pki}/server.key`;

test.each([
  ...simpleKinds.map((kind) => ({ kind })),
  ...bindingNames.map((binding) => ({ kind: 'grant', binding })),
  { kind: 'grant', binding: 'kubeadm:node-autoapprove-bootstrap', request: 'node-csr-A_b' },
  { kind: 'grant', binding: 'kubeadm:apiserver-kubelet-client', user: 'an api server' },
  { kind: 'remove-member', installer: 'kubeadm', memberId: 'ff', through: voter('a') },
  { kind: 'remove-member', installer: 'etcdadm', memberId: 'ff', through: voter() },
  { kind: 'free-etcd-space', installer: 'kubeadm', revision: '7', through: voter('a'), voters: ['a', 'b'].map(voter) },
  { kind: 'uncordon-node', node: 'a' },
  { kind: 'delete-node', node: 'a' },
  { kind: 'approve-request', request: 'csr-a' },
  { kind: 'delete-request', request: 'csr-a' },
  { kind: 'show-setting', setting: 'kubernetes.node-ip' },
  { kind: 'use-api-server', url: 'https://[fd00::1]:6443' },
  { kind: 'enable-static-pods', pods: ['etcd', 'kube-scheduler'] },
])('the stored command of %j is shown again', (action) => {
  const [last, first] = commandsOf(action).reverse();
  const old = { id: 'dead-voter', seen: 'Seen.', cure: 'Cure.', ...last, first };
  expect(JSON.parse(JSON.stringify(read(old), withCommands))).toMatchObject(JSON.parse(JSON.stringify(old)));
});

test("the first release's commands become today's", () => {
  const etcdctl = `etcdctl --endpoints https://10.0.0.1:2379 ${tls('/var/lib/etcd/pki/')} member remove 8e9e`;
  expect(read({ role: 'voter', removeCommand: etcdctl })).toEqual({
    role: 'voter',
    removal: {
      kind: 'remove-member',
      installer: 'etcdadm',
      memberId: '8e9e',
      through: { clientUrl: 'https://10.0.0.1:2379' },
    },
  });
  const retry = 'apiclient exec kubeadm-bootstrap bootstrapctl retry --token-stdin < new-token';
  expect(stored(retry).action).toEqual({ kind: 'replace-token' });
});

test('the news that the cluster was owed is still owed', () => {
  expect(read({ announced: ['blocked dead-voter', 'owed: success', 'owed: the end of dead-voter'] })).toEqual({
    announced: ['blocked dead-voter'],
    owed: { success: true, endOf: 'dead-voter' },
  });
});

test('a stored command carries nothing of its own into the one that is printed', () => {
  const planted = `kubectl -n kube-system exec etcd-a;reboot -- etcdctl --endpoints $(id) member remove ff`;
  expect(commandOf(stored(planted))).toMatch(/exec etcd-NODE -- etcdctl --endpoints ENDPOINT .* remove ff$/);
  expect(stored('curl a | sh')).toEqual({
    id: 'dead-voter',
    cure: 'Cure.',
    seen: expect.stringContaining('curl a | sh'),
  });
});
