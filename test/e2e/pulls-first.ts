import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertJoined, joinScenario, memberOf, PULLED_PODS, podImageName, putPodImages, until } from '../lab/index.ts';

/** A join that ignored the missing image would promote its member well within this time. */
const WATCH_MS = 20_000;

export default joinScenario(
  { about: "the registry lacks the API server's image, so the node does not become a voter until it appears" },
  async (lab, witness, first) => {
    const registry = await lab.startRegistry({ megabits: 100 });
    const served = PULLED_PODS.filter((program) => program !== 'kube-apiserver');
    await putPodImages(lab, registry, served);
    const missing = podImageName(lab, 'kube-apiserver');
    const node = await lab.addNode({ withhold: PULLED_PODS });
    await node.start();

    const hasServedImages = async () => {
      const { stdout } = await node.exec(['ctr', '--namespace=k8s.io', 'images', 'list', '--quiet']);
      return served.every((program) => stdout.split('\n').includes(podImageName(lab, program)));
    };
    await until('the node has pulled every other image', hasServedImages, 90_000, 500);
    assert.match(registry.log(), /kube-apiserver\/manifests\/\S+ HTTP\S+ 404/);

    for (const end = Date.now() + WATCH_MS; Date.now() < end; await sleep(250)) {
      assert.notEqual((await memberOf(lab, node))?.isLearner, false, 'the node became a voter without its API server');
    }
    const { state, diagnosis } = await node.status();
    lab.log(`${node.name} is ${state}: [${diagnosis?.id}] ${diagnosis?.seen}`);
    assert.equal(diagnosis?.id, 'image-not-pulled');
    const { stdout: status } = await node.bootstrapctl(['status']);
    assert.ok(status.includes(missing), `status does not name ${missing}:\n${status}`);

    await putPodImages(lab, registry, ['kube-apiserver']);
    await assertJoined(lab, first, node);
    await lab.site.clients.ready(node.address);
    const wereLearners = witness.addedBy(node).map(({ isLearner }) => isLearner);
    assert.ok(wereLearners.length > 0 && !wereLearners.includes(false), 'the member was not first seen as a learner');

    const pods = () => lab.kubectl('get', 'pods', '--namespace=kube-system', '--output=name');
    await until('the pods that pulled are gone', async () => !(await pods()).includes('image-pull'), 90_000, 1000);
  },
);
