import pLimit from 'p-limit';
import { hostRoot } from '../../../bottlerocket/paths.ts';
import { type Copy, votersToRead } from '../../../checks/cluster/etcd-upgrade.ts';
import type { Member } from '../../../etcd/client/members.ts';
import { SlowAnswerError } from '../../../system/errors.ts';
import { bareHost } from '../../../system/network/addresses.ts';
import { abortAfter } from '../../../system/poll.ts';
import { type Cluster, diagnosisOf } from '../../reach/cluster.ts';
import type { CapiMachine } from '../../reach/cluster-api.ts';
import { machineOfMember } from '../../reach/etcd/machines.ts';
import type { EtcdWays } from '../../reach/etcd/route.ts';
import { readStoredMembers } from '../../reach/etcd/stored-members.ts';
import type { Run } from '../../reach/etcd/tunnel.ts';
import type { ClusterEtcd } from '../../reach/etcd.ts';
import { belongsTo, listNodes } from '../../reach/objects.ts';
import { bootstrapImageOn } from '../../reach/pod/node-command.ts';
import { withPod } from '../../reach/pod/node-pod.ts';
import { withSsh } from '../../reach/ssh/connect.ts';

const dataDirs = { stacked: '/var/lib/etcd', external: '/var/lib/etcd/data' };

/** The logins end a little before the cluster's time does, so that the rest can still be judged. */
const shareOfTimeLeft = 0.8;

/** Reads each voter's database on its machine: over SSH or, if the user has chosen that for stacked etcd, in a pod. */
export async function readCopies(
  cluster: Cluster,
  { kind, health }: ClusterEtcd,
  machines: CapiMachine[],
  { via, ssh, pod }: EtcdWays = {},
): Promise<Copy[]> {
  const nodes = kind === 'stacked' ? await listNodes(cluster) : [];
  const timeLeft = (cluster.deadline - performance.now()) * shareOfTimeLeft;
  const { signal, abort } = abortAfter(timeLeft, cluster.signal, new SlowAnswerError('It gave no answer in time.'));
  const read = (run: Run) => readStoredMembers(run, `${hostRoot}${dataDirs[kind]}/member/snap/db`, signal);

  const readOn = async (voter: Member): Promise<Member[]> => {
    const node = nodes.find((one) => belongsTo(voter, one));
    if (node && pod && via === 'control-plane') {
      const access = { ...pod, api: cluster.api, signal };
      const image = await bootstrapImageOn(access, node);
      const plan = { node, image, command: ['sleep', 'infinity'], lifetime: cluster.timeout, seesHost: true };
      return withPod(access, plan, 'Running', (running) => read((command) => running.stream(command, { signal })));
    }
    if (!ssh || (via && via !== 'ssh')) throw new Error('--etcd-via rules out SSH.');
    const owner = node ?? machineOfMember(voter, machines);
    const address = bareHost(voter.peerUrls[0] ?? '');
    const target = { name: owner?.metadata.name ?? voter.name, address, providerId: owner?.spec.providerID };
    return withSsh(target, { ...ssh, signal }, (connection) => read((command) => connection.run(command)));
  };
  const copyOf = (holder: Member): Promise<Copy> =>
    readOn(holder).then(
      (stored) => ({ holder, stored }),
      (error: unknown) => ({ holder, failure: diagnosisOf(error).seen }),
    );
  const voters = votersToRead(health);
  // ssh can ask only one question at a time.
  const inTurn = pLimit(ssh?.beforeAsking ? 1 : Number.POSITIVE_INFINITY);
  return Promise.all(voters.map((voter) => inTurn(copyOf, voter))).finally(abort);
}
