import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { assertVoters, diagnosed, finishedByStock, joinScenario, type Lab, type LabNode, until } from '../lab/index.ts';
import { filesUnder } from '../lab/logs.ts';

const about = 'our image, started on a finished node, changes nothing';

function snapshot(node: LabNode) {
  const digest = ([path, text]: [string, string]) => `${path} ${createHash('sha256').update(text).digest('hex')}`;
  const files = ['/var/lib/kubeadm', '/etc/kubernetes'].flatMap((folder) => filesUnder(node.path(folder)).map(digest));
  const writes = node.transactions.flatMap(({ keys }) => keys).filter((key) => !key.startsWith('host-containers.'));
  return { files, writes, kubeletStarts: node.kubeletStarts() };
}

/** Starts our image on the node, and shows that `outcome` is all that came of it. */
async function startAgain(lab: Lab, node: LabNode, outcome: () => Promise<unknown>): Promise<void> {
  const before = snapshot(node);
  await node.exec(['sh', '-c', 'echo "linger: 2s" > /local/host-containers/kubeadm-bootstrap/config.yaml']);
  await node.enable(await lab.imageSource());
  await outcome();
  assert.deepEqual(snapshot(node), before);
}

export default joinScenario({ about }, async (lab, witness, first) => {
  const worker = await lab.joinWorker();
  const stock = await finishedByStock(lab);
  await witness.protectMembers();
  // What an operator may do to a finished node is no reason to bootstrap it again.
  await lab.kubectl('taint', 'node', stock.name, 'node-role.kubernetes.io/control-plane-');
  const otherUserData = first.settings()['host-containers']?.['kubeadm-bootstrap']?.['user-data'];
  await worker.apiclient(['set', `host-containers.kubeadm-bootstrap.user-data=${otherUserData}`]);
  for (const node of [first, worker]) await startAgain(lab, node, () => node.finished());

  await witness.duringOutage(async () => {
    await first.powerOff();
    await assert.rejects(lab.etcdctl('--command-timeout=2s', 'put', 'no', 'quorum'));
    await startAgain(lab, worker, () => worker.finished());
    await startAgain(lab, stock, async () => {
      await diagnosed(stock, 'cannot-tell-if-finished');
      await first.powerOn();
      await stock.finished();
    });
  });

  await assertVoters(lab, [first, stock]);
  const { spec } = await until('the Node is read', () => lab.kubeNode(stock.name));
  assert.ok(!spec.taints?.some(({ key }) => key.startsWith('node-role')), 'the lifted taint stays lifted');
});
