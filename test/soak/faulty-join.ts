import assert from 'node:assert/strict';
import { statSync, truncateSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  diagnosed,
  heldLearner,
  type Lab,
  type LabNode,
  losePromotionReplies,
  memberOf,
  startUnpromoted,
  until,
  type Witness,
} from '../lab/index.ts';
import type { Plan } from './plan.ts';

/**
 * Joins a control plane through the plan's faults. The node is held at each stage until that stage's faults are
 * in, so that a seed gives the same faults at the same points. Returns the nodes that joined.
 */
export async function faultyJoin(lab: Lab, witness: Witness, voter: LabNode, plan: Plan): Promise<LabNode[]> {
  const { faults, late } = plan;
  const node = await lab.addNode({ restartSeconds: 0.1, withhold: faults.has('slow-pull') ? ['etcd'] : [] });
  const joiners = [node];
  const lost = faults.has('lost-promote-reply') ? await losePromotionReplies(lab, node, voter) : undefined;
  const [releaseEtcd, releaseApiServer] = [await node.faults.hold('etcd'), await node.faults.hold('kube-apiserver')];

  await startNode(lab, node, plan);
  if (faults.has('slow-pull')) {
    await diagnosed(node, 'image-not-pulled', 'running');
    assert.equal(await memberOf(lab, node), undefined, 'no member before the image');
    await node.faults.deliverImages();
  }

  const first = await heldLearner(lab, node);
  if (faults.has('concurrent-joins')) joiners.push(await (await lab.addNode()).start());
  if (faults.has('reboot-resume') && !late) await losePower(node);
  if (faults.has('crash-resume')) await node.killEntrypoint();
  if (faults.has('partition') && late) {
    const mend = await node.faults.cut({ port: 2380 });
    await diagnosed(node, 'learner-unreachable', 'running');
    await mend();
  }
  if (faults.has('learner-removed')) {
    const reconnect = late ? await startUnpromoted(lab, node, releaseEtcd) : undefined;
    await lab.etcdctl('member', 'remove', first.hexId);
    await reconnect?.();
  }
  await releaseEtcd();

  if (faults.has('token-expired-late')) {
    await until(`${node.name} registers`, () => lab.kubeNode(node.name), 300_000);
    await lab.deleteToken(node.token);
    await node.killEntrypoint();
    lab.cloudProvider.resume();
  }

  await until(`${node.name} is promoted`, async () => (await memberOf(lab, node))?.isLearner === false, 300_000);
  if (lost) await until('the reply to its promotion is lost', () => lost() > 0);
  if (faults.has('reboot-resume') && late) await witness.duringOutage(() => losePower(node));
  if (faults.has('crash-resume')) await node.killEntrypoint();
  await releaseApiServer();
  for (const joiner of joiners) await joiner.finished();
  return joiners;
}

async function startNode(lab: Lab, node: LabNode, { faults, late, delay }: Plan): Promise<void> {
  const mend = faults.has('partition') && !late ? await node.faults.cut({ peer: lab.endpoint }) : undefined;
  if (faults.has('api-flaky')) node.faults.settingsApi(late ? 'ignore' : 'refuse');
  if (faults.has('token-expired-late')) lab.cloudProvider.pause();
  await node.start();

  const steadyApi = async (id: string) => {
    await diagnosed(node, id);
    node.faults.settingsApi('normal');
  };
  if (faults.has('api-flaky') && !late) await steadyApi('settings-api-unavailable');
  if (mend) await diagnosed(node, 'endpoint-unreachable').then(mend);
  if (faults.has('crash-resume')) await sleep(delay).then(() => node.killEntrypoint());
  if (faults.has('api-flaky') && late) await steadyApi('settings-not-rendered');
}

async function losePower(node: LabNode): Promise<void> {
  await node.powerOff();
  const state = node.persistent('state.json');
  truncateSync(state, statSync(state).size >> 1);
  await node.powerOn();
}
