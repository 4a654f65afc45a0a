import assert from 'node:assert/strict';
import { assertJoined, heldLearner, type LabNode, memberOf, until, witnessed } from '../lab/index.ts';
import { ManagedCluster } from '../lab/real/managed-cluster.ts';
import { MemberWatch } from '../lab/real/member-watch.ts';
import { clusterApiScenario } from '../lab/real/scenario.ts';

const about = 'a Machine with a named learner and no Node is deleted; the real Cluster API replaces it';

export default clusterApiScenario({ about }, async (lab, ended) => {
  // The delay leaves time to cut the kubelet off between the add and the learner's start.
  const beforeStart = (node: LabNode) => node.faults.delay('etcd', 5);
  const cluster = await ManagedCluster.start(lab, { beforeStart }, ended);
  const before = await cluster.specs.prepare({ kube: '1.33', etcd: lab.etcdRelease.folder });
  const after = await cluster.specs.prepare({ kube: '1.34', etcd: lab.etcdRelease.folder });
  await cluster.specs.create(before, 1);
  await cluster.settled('control-plane', 1, before.version);
  const members = new MemberWatch(lab, ended);

  await witnessed(lab, async (witness) => {
    for (const { hexId } of await lab.members()) witness.release(hexId);
    await cluster.specs.upgradeControlPlanes(after);
    const doomed = await cluster.until('a second control plane boots', () => cluster.nodes('control-plane')[1]);
    const learner = await heldLearner(lab, doomed);
    await doomed.faults.cut({ port: 6443 });
    await until('its learner has a name', async () => (await memberOf(lab, doomed))?.name);
    assert.equal(await lab.kubeNode(doomed.name), undefined, 'its kubelet has not registered');

    await cluster.resources.delete('Machine', doomed.name);
    lab.log(`the Machine ${doomed.name} is being deleted`);
    await cluster.until('the learner is removed', async () => !(await memberOf(lab, doomed)));
    await cluster.settled('control-plane', 1, after.version);

    await assertJoined(lab, ...cluster.nodes('control-plane'));
    assert.deepEqual(
      members.lostLearners.map(({ id }) => id),
      [learner.id],
    );
    assert.ok(cluster.loggedRemovals() > 0, 'the controller removed the learner');
    assert.deepEqual([...members.votersWithoutNode], []);
  });
});
