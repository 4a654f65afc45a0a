import assert from 'node:assert/strict';
import {
  assertJoined,
  diagnosed,
  joinScenario,
  type LabNode,
  memberOf,
  peerUrl,
  productLog,
  unblock,
  until,
} from '../lab/index.ts';
import { filesUnder } from '../lab/logs.ts';
import { etcdRelease } from '../lab/real/etcd.ts';

const about = 'etcd 3.6 takes a learner while 3 of 4 voters answer, but not while 2 of 3 do';

/** From this version, etcd takes a member if the voters that answer would be a quorum of the larger cluster. */
const FIRST_VERSION = '3.6.11';

const given = process.env.ETCD && (await etcdRelease(process.env.ETCD)).version;
const isRecent = given && given.localeCompare(FIRST_VERSION, 'en', { numeric: true }) >= 0;
const skip = !isRecent && `ETCD must name a folder with etcd ${FIRST_VERSION} or later`;

function hasLostPeer(node: LabNode, hexId: string): boolean {
  const lines = filesUnder(node.path('/var/log/pods')).flatMap(([, log]) => log.split('\n'));
  const lastChange = lines.findLast((line) => line.includes('"peer became ') && line.includes(hexId));
  return lastChange?.includes('peer became inactive') ?? false;
}

export default joinScenario({ about, skip }, async (lab, witness, first) => {
  const [second, dead] = [await lab.joinControlPlane(), await lab.joinControlPlane()];
  await witness.protectMembers();
  const { hexId } = (await memberOf(lab, dead)) ?? assert.fail('the third node has no member');
  // etcd can take minutes to miss a machine that lost power, and takes any learner meanwhile. It misses a killed
  // process at once.
  const powerOffNoticed = async (...survivors: LabNode[]) => {
    const release = await dead.faults.hold('etcd');
    await dead.faults.signal('etcd', 'KILL');
    await until('etcd misses the dead voter', () => survivors.every((node) => hasLostPeer(node, hexId)));
    await dead.powerOff();
    await release();
  };
  await powerOffNoticed(first, second);
  const fourth = await (await lab.addNode()).start();
  assert.match((await diagnosed(fourth, 'dead-voter')).seen, /2 of 3 voters answer/);
  const addLearner = ['member', 'add', 'probe', '--learner', `--peer-urls=${peerUrl(lab.address(99))}`];
  await assert.rejects(lab.etcdctl(...addLearner), /unhealthy cluster/);

  await unblock(lab, fourth, () => dead.powerOn());
  await assertJoined(lab, first, second, dead, fourth);

  await powerOffNoticed(first, second, fourth);
  const fifth = await lab.joinControlPlane();
  assert.equal((await memberOf(lab, fifth))?.isLearner, false);
  assert.deepEqual(
    productLog(fifth).filter(({ msg }) => /\[dead-voter\]|risk the quorum/.test(msg)),
    [],
  );
});
