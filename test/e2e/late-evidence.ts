import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { addDisk } from '../lab/disks.ts';
import {
  assertJoined,
  diagnosed,
  joinScenario,
  type Lab,
  type LabNode,
  memberOf,
  processesOf,
  RUNS_ETCD_PHASE,
  until,
} from '../lab/index.ts';

const about = "the disk fills as kubeadm writes etcd's manifest; the learner dies while the host takes 8 s to answer";

export default joinScenario({ about, labOptions: { standInHost: true } }, async (lab, _, first) => {
  const node = await lab.addNode();
  lab.cloudProvider.pause();
  await startWithDiskFullForManifest(lab, node);
  await diagnosed(node, 'no-provider-id');
  await dieDuringLook(lab, node);
  // The host stays slow to the end.
  await node.finished();
  await assertJoined(lab, first, node);
});

/** No check sees this disk, so only kubeadm's own write meets the fault. */
async function startWithDiskFullForManifest(lab: Lab, node: LabNode): Promise<void> {
  await node.powerOff();
  const disk = await addDisk(lab, node, '/var/lib/kubeadm/manifests', 'size=1m');
  await node.powerOn();
  await node.faults.wrapKubeadm(`${RUNS_ETCD_PHASE}
if runs_etcd_phase "$@"; then until [ -e $FAULTS/gate ]; do sleep 0.1; done; fi`);
  await node.start();
  await until('its learner is added', () => memberOf(lab, node));
  const free = await disk.fill();
  writeFileSync(node.path('/var/lib/lab/faults/gate'), '');
  assert.match((await diagnosed(node, 'disk-full')).seen, /etcd\.yaml/);
  await free();
}

/** The Node gets its providerID in the same look, so nothing but the learner's death is against a promotion. */
async function dieDuringLook(lab: Lab, node: LabNode): Promise<void> {
  const isReadingSettings = () => processesOf(node).some(({ name }) => name === 'apiclient');
  node.faults.slowReads(8);
  const revive = await node.faults.crash('etcd', 'injected');
  await until(
    'a read of the settings is under way',
    async () => isReadingSettings() && sleep(500).then(isReadingSettings),
  );
  await node.faults.signal('etcd', 'KILL');
  lab.cloudProvider.resume();
  await until('it has its providerID', async () => (await lab.kubeNode(node.name))?.spec.providerID);
  await sleep(25_000);
  assert.equal((await memberOf(lab, node))?.isLearner, true, 'the dead learner was promoted');
  await revive();
}
