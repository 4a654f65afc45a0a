import type { ActionOf, Voter } from './actions.ts';
import { shellWord } from './shell.ts';

type EtcdAction = ActionOf<'remove-member' | 'free-etcd-space'>;

const pkiFolders = { kubeadm: '/var/lib/kubeadm/pki/etcd', etcdadm: '/var/lib/etcd/pki' };

const ctr = 'ctr -n k8s.io';
const etcdContainers = `${ctr} containers list -q 'labels."io.kubernetes.container.name"==etcd'`;
/** Bottlerocket has no etcdctl, so it is taken from the one etcd container that is running. */
const inEtcdContainer = `${ctr} tasks exec --exec-id etcdctl "$(${etcdContainers} | grep -Fx "$(${ctr} tasks list -q)")"`;

export function etcdCommand(action: EtcdAction, kubectl: string): string {
  const etcdctl = (voter?: Voter): string => etcdctlThrough(voter, action.installer, kubectl);
  if (action.kind === 'remove-member') return `${etcdctl(action.through)} member remove ${action.memberId}`;
  const { through, revision, voters } = action;
  // `defrag --cluster` fails on a learner, so each voter is named.
  const defrags = voters.map((voter) => `${etcdctl(voter)} defrag --command-timeout=5m`);
  return [`${etcdctl(through)} compact ${revision}`, ...defrags, `${etcdctl(through)} alarm disarm`].join('; ');
}

function etcdctlThrough(voter: Voter | undefined, installer: EtcdAction['installer'], kubectl: string): string {
  const { name = 'NODE', clientUrl = 'ENDPOINT' } = voter ?? {};
  const pki = pkiFolders[installer];
  const tls = `--cacert ${pki}/ca.crt --cert ${pki}/server.crt --key ${pki}/server.key`;
  const container = installer === 'kubeadm' ? `${kubectl} -n kube-system exec etcd-${name} --` : inEtcdContainer;
  return `${container} etcdctl --endpoints ${shellWord(clientUrl)} ${tls}`;
}
