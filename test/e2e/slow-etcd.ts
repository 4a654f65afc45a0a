import assert from 'node:assert/strict';
import { assertJoined, diagnosed, joinScenario, memberOf, productLog, until } from '../lab/index.ts';

const about = 'etcd starts after the first attempt has timed out and kubeadm has given up';

export default joinScenario({ about, core: true }, async (lab, witness, first) => {
  // With learner mode off, kubeadm waits for many minutes whatever it is told, so there the attempt's end stops it.
  const givesUp = lab.release.minor >= 33;
  const node = await lab.addNode({
    settings: { 'etcd-join-timeout': '10s', 'etcd-join-attempts': 6 },
    kubeadm(config) {
      if (givesUp) config.timeouts = { etcdAPICall: '4s' };
    },
  });
  const release = await node.faults.hold('etcd');
  await node.start();

  await diagnosed(node, 'learner-unstarted', 'running');
  await until('a second attempt', () => node.step('etcd-join')?.attempts === 2);
  const late = await memberOf(lab, node);
  assert.deepEqual([late?.isLearner, late?.name], [true, ''], 'a late member is an unstarted learner');
  const gaveUp = productLog(node).some(
    ({ step, msg }) => step === 'etcd-join' && /exited with code 1\n.*promote/s.test(msg),
  );
  assert.equal(gaveUp, givesUp, 'kubeadm gave up by itself');

  await release();
  await assertJoined(lab, first, node);
  assert.deepEqual(
    witness.addedBy(node).map(({ id }) => id),
    [late?.id],
  );
});
