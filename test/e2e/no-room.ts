import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { addDisk } from '../lab/disks.ts';
import { assertJoined, diagnosed, joinScenario, type LabNode, memberOf, runCure, until } from '../lab/index.ts';
import { PERSISTENT_FOLDER } from '../lab/stand-ins/render-host-container.ts';

const about = 'full and read-only disks, too little room for etcd, and a NOSPACE alarm';

/** The run and `doctor` agree. Only `status` is asked, since a full disk leaves the state file behind. */
async function blockedBy(node: LabNode, id: string) {
  const status = await until(`${node.name} is blocked by ${id}`, async () => {
    const status = await node.status();
    assert.deepEqual([status.state, status.diagnosis?.id], ['blocked', id]);
    return status;
  });
  const { stdout } = await node.bootstrapctl(['doctor', '--timeout', '60s']);
  assert.ok(stdout.includes(`[${id}]`), stdout);
  return status;
}

/** A look that is under way may have read a disk before it was filled, and may act on that for a few seconds. */
const outlastLook = () => sleep(6000);

export default joinScenario({ about }, async (lab, witness, first) => {
  const node = await lab.addNode({ restartSeconds: 0.1 });
  await node.powerOff();
  const etcdDisk = await addDisk(lab, node, '/var/lib/etcd', 'size=80m');
  const ownDisk = await addDisk(lab, node, PERSISTENT_FOLDER, 'size=8m');
  await node.powerOn();

  await node.start();
  const { diagnosis } = await blockedBy(node, 'etcd-no-room');
  assert.match(diagnosis?.seen ?? '', /^\/var\/lib\/etcd has 84 MB free/);

  await until('the disk is read-only', () => ownDisk.remount('ro').then(() => true));
  await node.killEntrypoint();
  await blockedBy(node, 'disk-read-only');
  await ownDisk.remount('rw');
  await blockedBy(node, 'etcd-no-room');

  let free = await ownDisk.fill();
  await etcdDisk.remount('size=600m');
  await blockedBy(node, 'disk-full');
  assert.deepEqual(witness.addedBy(node), []);

  // The learner is frozen while its Node gets a providerID, so that only the next faults hold its promotion up.
  lab.cloudProvider.pause();
  await free();
  await until('the Node registers', () => lab.kubeNode(node.name), 120_000);
  const thaw = await node.faults.freeze('etcd');
  lab.cloudProvider.resume();
  await until('it has its providerID', async () => (await lab.kubeNode(node.name))?.spec.providerID);
  const staysLearner = async () => {
    await sleep(3000);
    assert.equal((await memberOf(lab, node))?.isLearner, true);
  };

  const freeEtcd = await etcdDisk.fill(30e6);
  await outlastLook();
  await thaw();
  await blockedBy(node, 'etcd-no-room');
  await staysLearner();

  free = await ownDisk.fill();
  await outlastLook();
  await freeEtcd();
  assert.equal((await blockedBy(node, 'disk-full')).deletion?.safe, false);
  await staysLearner();

  await witness.duringOutage(async () => {
    const memberID = (await memberOf(lab, first))?.id;
    await lab.etcd.call('/v3/maintenance/alarm', { action: 'ACTIVATE', memberID, alarm: 'NOSPACE' });
    await free();
    await blockedBy(node, 'etcd-no-space');
    await staysLearner();
    const { command = '', ...alarm } = await diagnosed(node, 'etcd-no-space');
    for (const part of command.split('; ')) await runCure(lab, { ...alarm, command: part });
  });
  await assertJoined(lab, first, node);
});
