import assert from 'node:assert/strict';
import {
  assertVoters,
  diagnosed,
  joinScenario,
  type LogLine,
  memberOf,
  productLog,
  signalAt,
  startedLearner,
  starts,
  startUninitialised,
  stepsUnderWay,
  until,
} from '../lab/index.ts';

const about = 'the joiner is destroyed during each step, and its member removed only as Cluster API would';

export default joinScenario({ about, timeoutMinutes: 25 }, async (lab, witness, first) => {
  const whole = await lab.joinControlPlane();
  const steps = whole.state()?.steps.map(({ name }) => name) ?? [];
  await lab.retire(whole);
  assert.ok(steps.includes('etcd-join'));

  const says = (pattern: RegExp) => (line: LogLine) => pattern.test(line.msg);
  for (const moment of [...steps.map(starts), says(/^got etcd to add/), says(/to promote our learner/)]) {
    const node = await lab.addNode();
    await node.start();
    // Only the entrypoint is frozen; kubeadm and the kubelet go on, as they would until the power goes.
    await signalAt(node, moment, 'SIGSTOP');
    lab.log(`${node.name} is deleted during ${stepsUnderWay(productLog(node)).join(' and ')}`);
    await lab.retire(node);
    await assertVoters(lab, [first]);
  }

  // Cluster API drains the Node and removes the member while the machine still runs. It must not come back.
  const drained = await lab.addNode();
  await startUninitialised(lab, drained);
  const learner = await startedLearner(lab, drained);
  await lab.kubectl('cordon', drained.name);
  lab.cloudProvider.resume();
  await lab.etcdctl('member', 'remove', learner.hexId);
  await diagnosed(drained, 'node-cordoned');
  assert.equal(witness.addedBy(drained).length, 1);
  await lab.retire(drained);

  const removed = await lab.addNode({ restartSeconds: 0.1 });
  await removed.faults.hold('kube-apiserver');
  await removed.start();
  await until('it is a voter', () => removed.step('etcd-join')?.state === 'done');
  const { hexId = '' } = (await memberOf(lab, removed)) ?? {};
  await until('etcd lets the new voter go', () => lab.etcdctl('member', 'remove', hexId), 30_000, 1000);
  await removed.killEntrypoint();
  await diagnosed(removed, 'member-removed', 'failed');
  await assertVoters(lab, [first]);
});
