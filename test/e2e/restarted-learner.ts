import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import {
  assertJoined,
  entrypointOf,
  joinScenario,
  productLog,
  runsIn,
  startUninitialised,
  until,
} from '../lab/index.ts';

const about =
  "a healthy learner stays through a restart, although our write of the kubelet's settings changed NO_PROXY";

export default joinScenario({ about }, async (lab, witness, first) => {
  const node = await lab.addNode();
  const noProxy = async () => {
    const variables = readFileSync(`/proc/${(await entrypointOf(node)).pid}/environ`, 'utf8').split('\0');
    return variables.find((variable) => variable.startsWith('NO_PROXY='));
  };
  // Until the cloud provider has initialised the Node, the member stays a learner.
  await startUninitialised(lab, node);
  const before = await noProxy();

  await node.restartContainer();
  await until('the next run is back at etcd-join', () =>
    runsIn(productLog(node))[1]?.some(({ step }) => step === 'etcd-join'),
  );
  assert.notEqual(await noProxy(), before);
  lab.cloudProvider.resume();

  await assertJoined(lab, first, node);
  assert.equal(witness.addedBy(node).length, 1, 'the learner was withdrawn');
});
