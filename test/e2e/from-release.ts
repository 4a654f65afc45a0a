import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { assertJoined, diagnosed, joinScenario, type Lab, type LabNode, memberOf, until } from '../lab/index.ts';
import { findCommit } from '../lab/parts/history.ts';

const RELEASES = ['3501896', '1c56ae2'];

const about = "today's image finishes a blocked and a failed control plane of each release";
const lacking = RELEASES.find((release) => !findCommit(release));
const skip = lacking !== undefined && `this clone lacks commit ${lacking}; \`git fetch --unshallow\` may bring it`;

const FAILS_TO_MARK = `if [[ $* == *"phase control-plane-join mark-control-plane"* ]]; then
  echo 'error execution phase control-plane-join/mark-control-plane: injected' >&2
  exit 1
fi`;

export default joinScenario({ about, skip }, async (lab, witness, first) => {
  for (const release of RELEASES) {
    const [failed, blocked] = await finishNodesOf(release, lab, first);
    assert.ok(witness.addedBy(blocked).every(({ isLearner }) => isLearner));
    await lab.retire(blocked);
    await lab.retire(failed);
  }
});

async function finishNodesOf(release: string, lab: Lab, first: LabNode): Promise<[LabNode, LabNode]> {
  const failed = await addReleaseNode(lab, release, 'phase-attempts: 2\nlinger: 7m\n');
  const unwrap = await failed.faults.wrapKubeadm(FAILS_TO_MARK);
  await startAndKillOnce(failed);
  await until(`${failed.name} fails`, () => failed.state()?.state === 'failed', 300_000);
  assert.equal(failed.step('mark-control-plane')?.state, 'failed');
  const voter = await memberOf(lab, failed);
  await unwrap();

  await switchToToday(lab, failed, { 'phase-attempts': '2', linger: '7m' });
  await assertJoined(lab, first, failed);
  assert.deepEqual(await memberOf(lab, failed), voter);

  const blocked = await addReleaseNode(lab, release, '# Set by an operator.\r\netcd-join-attempts: 7\r\n');
  const reconnect = await blocked.faults.cut({ port: 2379 });
  await startAndKillOnce(blocked);
  await diagnosed(blocked, 'etcd-unreachable');

  await switchToToday(lab, blocked, { 'etcd-join-attempts': '7' }, async () => {
    await diagnosed(blocked, 'etcd-unreachable');
    await reconnect();
  });
  await assertJoined(lab, first, failed, blocked);
  return [failed, blocked];
}

async function addReleaseNode(lab: Lab, commit: string, config: string): Promise<LabNode> {
  const node = await lab.addNode({ commit, entrypoint: undefined, image: undefined, restartSeconds: 0.1 });
  writeFileSync(node.persistent('config.yaml'), config);
  return node;
}

/** The death gives the node's state a history to keep. */
async function startAndKillOnce(node: LabNode): Promise<void> {
  await node.start();
  await until('the files are written', () => node.step('files')?.state === 'done');
  await node.killEntrypoint();
  await until('a second run', () => node.state()?.deaths.length === 1);
}

/** Changes `source`, waits for the node to finish, and shows that its history and settings were kept. */
async function switchToToday(lab: Lab, node: LabNode, settings: object, cure?: () => Promise<void>): Promise<void> {
  const read = (name: string) => readFileSync(node.persistent(name), 'utf8');
  const before = { state: node.state(), log: read('bootstrapctl.log'), config: read('config.yaml') };
  assert.ok(before.state?.begunAt);

  await node.enable(await lab.imageSource());
  await until("today's image begins its run", () => node.state()?.startedAt !== before.state?.startedAt);
  await cure?.();
  await node.finished();

  await node.enable();
  const status = await until('status answers', () => node.status());
  assert.equal(status.state, 'succeeded');
  assert.deepEqual(status.deaths, before.state.deaths);
  assert.equal(node.state()?.begunAt, before.state.begunAt);

  const fromConfig = status.overrides.filter(({ source }) => source === 'config.yaml');
  assert.deepEqual(Object.fromEntries(fromConfig.map(({ name, value }) => [name, value])), settings);
  assert.equal(read('config.yaml'), before.config);

  assert.ok(read('bootstrapctl.log').startsWith(before.log), "the release's log was kept");
  const { stdout } = await node.bootstrapctl(['logs'], { reject: true });
  assert.match(stdout, /died during/, "`logs` shows the release's lines");
  await node.disable();
}
