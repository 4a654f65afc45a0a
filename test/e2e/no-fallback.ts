import assert from 'node:assert/strict';
import { assertVoters, diagnosed, joinScenario, ROLE } from '../lab/index.ts';

const about = 'etcd never becomes healthy: no fallback, and our learner is removed';

export default joinScenario({ about, core: true }, async (lab, witness, first) => {
  const node = await lab.addNode({ settings: { 'etcd-join-timeout': '10s', 'etcd-join-attempts': 2 } });
  await node.faults.crash('etcd', 'cannot access data directory: input/output error');
  await node.start();

  const { seen } = await diagnosed(node, 'static-pod-crashing', 'failed');
  assert.match(seen, /^etcd-join timed out.*input\/output error/s);
  assert.deepEqual(
    witness.addedBy(node).map(({ isLearner }) => isLearner),
    [true],
  );
  await assertVoters(lab, [first]);
  assert.equal(await lab.kubectl('get', 'nodes', `--selector=${ROLE}`, '--output=name'), `node/${first.name}`);

  const { fallback, deletion, steps } = await node.status();
  assert.deepEqual([fallback, deletion?.safe], [undefined, true]);
  assert.equal(steps.find(({ name }) => name === 'etcd-join')?.attempts, 2);
  assert.equal((await node.bootstrapctl(['status'])).exitCode, 1);
});
