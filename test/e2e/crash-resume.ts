import assert from 'node:assert/strict';
import {
  assertJoined,
  assertNode,
  entrypointOf,
  killDuringEachStep,
  type Lab,
  processesOf,
  RUNS_ETCD_PHASE,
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
  // The real phase is over too soon to aim at, so kubeadm is replaced by a program that hangs.
  await node.faults.wrapKubeadm(`${RUNS_ETCD_PHASE}\nruns_etcd_phase "$@" && exec sleep 600`);
  const { pid, parent } = await entrypointOf(await node.start());
  const kubeadm = await until("kubeadm's etcd phase hangs", () =>
    processesOf(node).find((one) => one.parent === pid && one.name === 'sleep'),
  );
  const hasEnded = (wanted: number) => !processesOf(node).some((one) => one.pid === wanted && !one.isZombie);

  // With the runtime held still, nothing but the entrypoint can end its children.
  process.kill(parent, 'SIGSTOP');
  process.kill(pid, 'SIGTERM');
  await until('the entrypoint exits', () => hasEnded(pid), 30_000);
  assert.ok(hasEnded(kubeadm.pid), 'kubeadm outlived the entrypoint');
  await lab.retire(node);
}
