import assert from 'node:assert/strict';
import { renameSync } from 'node:fs';
import type { NodesReport } from '../../src/workstation/fleet/nodes/report.ts';
import type { PreflightReport } from '../../src/workstation/fleet/preflight/report.ts';
import { type Cure, foundByDoctor, typeCommand, wake } from '../lab/cures.ts';
import {
  addDeadLearner,
  assertJoined,
  diagnosed,
  Hopeless,
  type Lab,
  memberOf,
  scenario,
  until,
} from '../lab/index.ts';
import { Operator } from '../lab/workstation/operator.ts';

const about = 'no command advises removing a member that is alive, and the printed cure for a dead one works';

/** The JSON that each command prints. */
type Judges = Record<string, () => Promise<unknown>>;

const patient = '--timeout=20s';

// The controller would remove the learner itself.
export default scenario({ about, labOptions: { controller: 'off' }, timeoutMinutes: 20 }, async (lab) => {
  const first = await lab.init();
  const [second, third] = [await lab.joinControlPlane(), await lab.joinControlPlane()];
  const voter = (await memberOf(lab, third))?.hexId ?? '';
  const operator = await Operator.open(lab, ['view', 'etcd', 'preflight']);
  // This machine is up and has a learner, which keeps the joiner blocked from one fault to the next.
  const [slowJoiner, joiner] = [await lab.addNode({ role: 'worker' }), await lab.addNode()];
  const learner = await addDeadLearner(lab, slowJoiner.address);
  await joiner.start();

  const onNode: Judges = {
    run: async () => (await joiner.status()).diagnosis,
    doctor: async () => JSON.parse((await joiner.bootstrapctl(['doctor', '--json'])).stdout),
  };
  const onWorkstation: Judges = {
    // The check `joins`, and the joiner's own line, repeat what its run has reported.
    async preflight() {
      const { checks } = await operator.json<PreflightReport>('preflight', patient);
      return checks.map((check) => (check.name === 'joins' ? commandOnly(check) : check));
    },
    async nodes() {
      const { nodes, unseen, exitCode } = await operator.json<NodesReport>('nodes', patient);
      assert.equal(exitCode, 1);
      return [unseen, nodes.map((row) => (row.name === joiner.name ? commandOnly(row) : row))];
    },
  };
  const all = { ...onNode, ...onWorkstation };

  await allSay(lab, all, /foreign-learner.*its machine is up/);

  const spare = await Promise.all([first, second, third].map(({ faults }) => faults.killEtcdctl('endpoint status')));
  await allSay(lab, onWorkstation, /could not be asked/);
  await Promise.all(spare.map((undo) => undo()));

  const open = await third.faults.firewall({ input: ['iif lo accept', 'tcp dport 2379 drop'] });
  await allSay(lab, all, new RegExp(`voter ${voter} [^"]*(?:is connected to it|its kubelet reports)`));
  await open();

  const thaw = await third.faults.freeze('etcd');
  await allSay(lab, all, new RegExp(`voter ${voter} [^"]*no answer in time`));
  await thaw();

  const reconnect = await third.faults.cut({ port: 2380 });
  await allSay(lab, all, new RegExp(`voter-cut-off[^}]*voter ${voter} [^"]*has no leader`));
  await reconnect();
  await until('every voter is healthy', () => lab.etcdctl('endpoint', 'health', `--endpoints=${third.address}:2379`));

  // With no quorum, the API is down too, so only the node can tell.
  const thawSecond = await second.faults.freeze('etcd');
  await third.faults.hold('etcd');
  await third.faults.signal('etcd', 'KILL');
  await allSay(lab, onNode, new RegExp(`voter ${voter} [^"]*the margin is -`));
  await thawSecond();

  await allSay(lab, all, /the other members have lost it too[^}]*remove-member/, voter);
  await third.destroy();
  await follow(lab, await foundByDoctor(joiner, 'dead-voter', /lost it too.*margin is 0\.$/));
  await lab.kubectl('delete', 'node', third.name);
  await diagnosed(joiner, 'foreign-learner');

  await slowJoiner.destroy();
  await allSay(lab, all, /foreign-learner[^}]*remove-member/, learner);
  await follow(lab, await foundByDoctor(joiner, 'foreign-learner'));
  await assertJoined(lab, first, second, joiner);

  await wake(first);
  const key = first.path('/var/lib/kubeadm/pki/etcd/healthcheck-client.key');
  renameSync(key, `${key}.away`);
  await foundByDoctor(first, 'etcd-client-certificate-missing');
  renameSync(`${key}.away`, key);
});

const commandOnly = ({ diagnosis }: { diagnosis?: object }) => (diagnosis as Cure | undefined)?.command;

/** Waits until each judge says this. At no time may one advise a removal, other than that of the `dead` member. */
async function allSay(lab: Lab, judges: Judges, words: RegExp, dead?: string): Promise<void> {
  for (const [name, judge] of Object.entries(judges)) {
    const says = async () => {
      const said = JSON.stringify((await judge()) ?? null);
      const removed = [...said.matchAll(/member remove (\w+)/g)].map(([, id]) => id);
      if (removed.length > 1 || removed.some((id) => id !== dead)) throw new Hopeless(`${name} advises ${said}`);
      assert.match(said, words);
      return true;
    };
    await until(`${name} says ${words}`, says, 90_000, 1000);
    lab.log(`${name} says ${words}`);
  }
}

async function follow(lab: Lab, cure: Cure): Promise<void> {
  assert.match(await typeCommand(lab, cure), /removed from cluster/);
}
