import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  assertJoined,
  diagnosed,
  heldLearner,
  joinScenario,
  memberOf,
  startUnpromoted,
  unblock,
  until,
} from '../lab/index.ts';

const about = 'port 2380, then the cluster endpoint, is cut for a while';

export default joinScenario({ about }, async (lab, witness, first) => {
  // With one attempt, any cut that cost an attempt would fail the join.
  const node = await lab.addNode({ settings: { 'phase-attempts': 1, 'phase-timeout': '30s' } });
  const cutPeers = () => node.faults.cut({ port: 2380 });
  const cutEndpoint = () => node.faults.cut({ peer: lab.endpoint });
  const releaseEtcd = await node.faults.hold('etcd');
  const releaseApiServer = await node.faults.hold('kube-apiserver');
  const [mendPeers, mendEndpoint] = [await cutPeers(), await cutEndpoint()];
  await node.start();

  await diagnosed(node, 'endpoint-unreachable');
  await sleep(30_000);
  await unblock(lab, node, mendEndpoint);
  assert.match((await diagnosed(node, 'peer-unreachable')).seen, /:2380/);
  assert.deepEqual(witness.addedBy(node), []);
  await unblock(lab, node, mendPeers);

  // A learner that has caught up and is then cut off would, if promoted, take the quorum.
  await heldLearner(lab, node);
  const mendClients = await startUnpromoted(lab, node, releaseEtcd);
  await diagnosed(node, 'etcd-unreachable');
  const mendPeersAgain = await cutPeers();
  await mendClients();
  await diagnosed(node, 'learner-unreachable', 'running');
  assert.equal((await memberOf(lab, node))?.isLearner, true);
  await mendPeersAgain();

  await until('it waits for its control plane', () => node.step('wait-control-plane')?.state === 'running');
  const mendEndpointAgain = await cutEndpoint();
  await releaseApiServer();
  await diagnosed(node, 'endpoint-unreachable');
  await unblock(lab, node, mendEndpointAgain);
  await assertJoined(lab, first, node);
});
