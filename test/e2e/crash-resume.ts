import assert from 'node:assert/strict';
import {
  assertJoined,
  assertNode,
  entrypointOf,
  killDuringEachStep,
  type Lab,
  memberOf,
  processesOf,
  scenario,
  until,
  witnessed,
} from '../lab/index.ts';

const about = 'SIGKILL during each step of each role, and SIGTERM';

export default scenario({ about, core: true, labOptions: { nodes: { restartSeconds: 0.1 } } }, async (lab) => {
  const first = await lab.addNode({ role: 'init' });
  lab.log(`${await killDuringEachStep(first)} kills`);
  await assertJoined(lab, first);

  await witnessed(lab, async (witness) => {
    await terminateWhileKubeadmRuns(lab);

    const second = await lab.addNode();
    lab.log(`${await killDuringEachStep(second, [/^got etcd to add/, /^waiting for our learner to start/])} kills`);
    await assertJoined(lab, first, second);
    assert.deepEqual(
      witness.addedBy(second).map(({ isLearner }) => isLearner),
      [true],
      'one member, added as a learner',
    );

    const worker = await lab.addNode({ role: 'worker' });
    lab.log(`${await killDuringEachStep(worker)} kills`);
    await assertNode(lab, worker);
  });
});

async function terminateWhileKubeadmRuns(lab: Lab): Promise<void> {
  const node = await lab.addNode();
  const kubeadms = () => processesOf(node).filter(({ name, isZombie }) => name === 'kubeadm' && !isZombie);
  await node.faults.hold('etcd');
  await node.start();
  await until(
    'kubeadm waits for etcd',
    async () =>
      (await memberOf(lab, node)) && node.step('etcd-join')?.waitingFor?.includes('to start') && kubeadms().length > 0,
  );

  // With the runtime held still, nothing but the entrypoint can end its children.
  const { pid, parent } = await entrypointOf(node);
  process.kill(parent, 'SIGSTOP');
  process.kill(pid, 'SIGTERM');
  await until(
    'the entrypoint exits',
    () => processesOf(node).find((one) => one.pid === pid)?.isZombie !== false,
    30_000,
  );
  assert.deepEqual(kubeadms(), []);
  await lab.retire(node);
}
