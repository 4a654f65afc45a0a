import assert from 'node:assert/strict';
import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { clientUrl, type LabNode, scenario, until } from '../lab/index.ts';
import { assertNode, assertVoters, memberOf, witnessed } from '../lab/judge.ts';
import { killDuringEachStep } from '../lab/kills.ts';

const options = { restartSeconds: 0.1, settings: { linger: '1s' } };

export default scenario(
  {
    about: 'three etcdadm nodes, killed at each step, then control planes that use them',
    core: true,
  },
  async (lab) => {
    const first = await lab.addNode({ ...options, role: 'etcd-init' });
    const dataChecks = [watchData(first)];
    lab.log(`${first.name} was killed ${await killDuringEachStep(first)} times`);

    await witnessed(lab, async (witness) => {
      const second = await lab.addNode({ ...options, role: 'etcd-join' });
      dataChecks.push(watchData(second));
      const kills = await killDuringEachStep(second, [/Removing existing data dir/, /got etcd to promote/]);
      lab.log(`${second.name} was killed ${kills} times`);

      // The third loses power as a learner with data, which a cut has kept from being promoted.
      const third = await lab.addNode({ ...options, role: 'etcd-join' });
      dataChecks.push(watchData(third));
      const release = await third.faults.hold('etcd');
      await third.start();
      const manifest = () => readFileSync(third.path('/etc/kubernetes/static-pods/etcd'), 'utf8');
      await until("the third member's manifest is rendered", () => manifest().includes('ETCD_NAME'));
      const reconnect = await third.faults.cut({ port: 2379 });
      await release();
      await until('it has started', async () => (await memberOf(lab, third))?.name);
      await third.reboot();
      assert.equal((await memberOf(lab, third))?.isLearner, true);
      await reconnect();
      await third.finished();

      const etcdNodes = [first, second, third];
      await assertVoters(lab, etcdNodes);
      for (const node of [second, third]) {
        const firstSeenAsLearner = witness.addedBy(node).map(({ isLearner }) => isLearner);
        assert.deepEqual(firstSeenAsLearner, [true], node.name);
      }
      await Promise.all([first, second].map(assertLeftAlone));

      const controlPlanes = [await lab.init(), await lab.joinControlPlane()];
      await assertVoters(lab, etcdNodes);
      for (const node of controlPlanes) {
        await assertNode(lab, node);
        assert.equal(node.settings().kubernetes?.['static-pods']?.etcd, undefined, `${node.name} has an etcd pod`);
        await lab.kubectl(`--server=https://${node.address}:6443`, 'create', 'configmap', node.name);
        const key = `/registry/configmaps/default/${node.name}`;
        assert.equal(await lab.etcdctl(`--endpoints=${clientUrl(third.address)}`, 'get', '--keys-only', key), key);
        const clientFiles = readdirSync(node.path('/var/lib/kubeadm/pki')).filter((name) => /etcd-client/.test(name));
        assert.deepEqual(clientFiles.sort(), ['apiserver-etcd-client.key', 'server-etcd-client.crt']);
      }
    });
    for (const check of dataChecks) check();
  },
);

/** The result asserts that the node has had one data directory, from the first time that it had any. */
function watchData(node: LabNode): () => void {
  const inode = () => statSync(node.path('/var/lib/etcd/data/member'), { throwIfNoEntry: false })?.ino;
  const seen = new Set<number | undefined>();
  const timer = setInterval(() => seen.add(inode()), 20).unref();
  return () => {
    clearInterval(timer);
    assert.deepEqual([...seen], [undefined, inode()], `the data of ${node.name} was replaced`);
  };
}

/** Enables the container again: with our record of success, and then without, as on a node that stock finished. */
async function assertLeftAlone(node: LabNode): Promise<void> {
  const etcdPid = async () => (await node.exec(['busybox', 'pidof', 'etcd'])).stdout;
  const [pid, writes] = [await etcdPid(), node.transactions.length];
  for (const forget of [false, true]) {
    if (forget) rmSync(node.persistent('state.json'));
    await node.enable();
    await node.finished();
  }
  const written = new Set(node.transactions.slice(writes).flatMap(({ keys }) => keys));
  assert.deepEqual([...written], ['host-containers.kubeadm-bootstrap.enabled']);
  assert.equal(await etcdPid(), pid, `etcd was restarted on ${node.name}`);
}
