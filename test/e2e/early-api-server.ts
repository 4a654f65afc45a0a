import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { assertJoined, diagnosed, joinScenario, type LabNode, memberOf, until } from '../lab/index.ts';

const about = 'the API server starts beside the learner, and is taken back when the promotion is late';

/** The kubelet leaves a log for each start of the container. */
function startsOfApiServer(node: LabNode): string[] {
  const pods = readdirSync(node.path('/var/log/pods')).filter((name) => name.includes('_kube-apiserver-'));
  return pods.flatMap((pod) => readdirSync(node.path(`/var/log/pods/${pod}/kube-apiserver`)));
}

export default joinScenario({ about }, async (lab, _, first) => {
  const prompt = await lab.joinControlPlane();
  await assertJoined(lab, first, prompt);
  assert.deepEqual(startsOfApiServer(prompt), ['0.log']);

  lab.cloudProvider.pause();
  const late = await (await lab.addNode({ withhold: ['kube-vip'] })).start();
  await diagnosed(late, 'image-not-pulled', 'running');
  await late.faults.deliverImages();
  const isHandedOver = () => existsSync(late.path('/etc/kubernetes/static-pods/kube-apiserver'));
  await until('the API server is handed over', isHandedOver);
  assert.equal((await memberOf(lab, late))?.isLearner, true);
  await until('the API server is taken back', () => late.step('start-api-server')?.state === 'done', 90_000);
  assert.equal(isHandedOver(), false);
  await diagnosed(late, 'no-provider-id');

  lab.cloudProvider.resume();
  await assertJoined(lab, first, prompt, late);
  assert.equal(late.step('wait-control-plane')?.attempts, 1);
  assert.doesNotMatch(await late.journal('kubelet'), /CrashLoopBackOff/);
});
