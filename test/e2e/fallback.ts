import assert from 'node:assert/strict';
import { assertJoined, FAILS_AFTER_PROMOTION, joinScenario, productLog, until } from '../lab/index.ts';

const about = "kubeadm's etcd phase fails although the member is a healthy voter";

export default joinScenario({ about, core: true }, async (lab, _, first) => {
  const node = await lab.addNode();
  await node.faults.wrapKubeadm(FAILS_AFTER_PROMOTION);
  await node.start();
  await assertJoined(lab, first, node);

  const commandsOf = (name: string) =>
    productLog(node).filter(({ step, msg }) => step === name && msg.startsWith('running '));
  assert.equal(commandsOf('etcd-join').length, 2, 'the etcd phase runs for the manifest, and once to promote');
  assert.match(commandsOf('mark-control-plane').at(-1)?.msg ?? '', /kubeadm join --skip-phases preflight,check-etcd,/);
  assert.equal(node.console().match(/bootstrapctl: fallback/g)?.length, 1);
  assert.match(node.console(), /bootstrapctl: fallback.*code 1 \| error execution phase.*can only promote/);
  assert.match(await lab.kubectl('get', 'events', '--field-selector=reason=BootstrapFallback'), new RegExp(node.name));

  await node.enable();
  const { fallback } = await until('status answers', () => node.status());
  assert.match(fallback?.evidence ?? '', /is a voter.*exited with code 1.*can only promote a learner member/s);
  assert.match((await node.bootstrapctl(['status'])).stdout, /Fallback: used/);
});
