import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { scenario, until } from '../lab/index.ts';

/** Every file that the host's own services do not keep changing, with its size and time. Settings are counted apart. */
const LIST_FILES = `cd / && busybox find etc local mnt opt tmp var/lib \
  \\( -path etc/host-containers -o -path local/host-containers -o -path var/lib/lab -o -path var/lib/bottlerocket \
  -o -path var/lib/containerd -o -path var/lib/kubelet \\) -prune -o -type d -print -o -exec stat -c '%n %s %y' {} +`;

export default scenario({ about: 'bad user-data changes nothing; a bad label strands nothing' }, async (lab) => {
  await lab.init();
  const node = await lab.addNode({ settings: { 'etcd-join-timout': '1m', 'phase-attempts': 'many' } });
  const good = readFileSync(node.persistent('user-data'), 'utf8');
  const give = (text: string) => node.apiclient(['set', `host-containers.kubeadm-bootstrap.user-data=${btoa(text)}`]);
  const hostFiles = async () => (await node.exec(['sh', '-c', LIST_FILES])).stdout.split('\n').sort();
  const indented = (pem: string) => pem.trimEnd().replaceAll('\n', '\n      ');

  // Good files come before each mistake, so a reader that wrote as it went would leave them behind.
  const mistakes = [
    { id: 'runcmd-unknown', from: '"ControlPlaneJoin"', to: '"ControlPlaneJion"', says: /ControlPlaneJion/ },
    { id: 'file-path-invalid', from: 'path: /etc/kubernetes/audit', to: 'path: audit', says: /audit-policy\.yaml/ },
    { id: 'token-malformed', from: node.token, to: `${node.token}!`, says: /bootstrapToken\.token/ },
    {
      id: 'key-mismatch',
      from: indented(lab.pki.frontProxyCa.key),
      to: indented(lab.pki.ca.key),
      says: /front-proxy-ca/,
    },
    {
      id: 'kubeadm-config-unsupported',
      from: 'kind: JoinConfiguration',
      to: 'kind: JoinConfiguration\n      skipPhases: [check-etcd]',
      says: /"check-etcd" cannot be skipped/,
    },
  ];
  const untouched = await hostFiles();
  for (const [index, { id, from, to, says }] of mistakes.entries()) {
    assert.ok(good.includes(from), `the user-data has no place for ${id}`);
    await give(good.replace(from, to));
    await node.settled();
    if (index === 0) await node.start();
    await until(`the run fails with ${id}`, () => node.state()?.diagnosis?.id === id);
    const { stdout, exitCode } = await node.bootstrapctl(['status']);
    assert.equal(exitCode, 1);
    assert.match(stdout, RegExp(`^FAILED.*${id}`, 's'));
    assert.match(stdout.replace(/\s+/g, ' '), says);
    assert.deepEqual(await hostFiles(), untouched, `files were written despite ${id}`);
    assert.equal(node.transactions.length, index + 1, `settings were written despite ${id}`);
  }
  assert.equal(await lab.kubeNode(node.name), undefined);
  assert.equal((await lab.members()).length, 1);

  // kubeadm ignores a misspelt key. Only the copy of its rules notices one, and a run does not load that.
  await give(good.replace('kind: JoinConfiguration', '$&\n      caCertPth: /ca.crt'));
  await until('the run starts over', () => node.state()?.state !== 'failed');
  await node.finished();
  assert.ok((await hostFiles()).includes('var/lib/kubeadm/pki'), 'the listing misses what a bootstrap writes');
  const { labels = {} } = (await lab.kubeNode(node.name))?.metadata ?? {};
  assert.ok('node-role.kubernetes.io/control-plane' in labels);
  assert.equal(labels['bootstrapctl/etcd-join-timout'], '1m');
  await lab.etcdctl('endpoint', 'health', `--endpoints=https://${node.address}:2379`);

  await node.enable();
  const status = await until('status answers', async () => (await node.bootstrapctl(['status'])).stdout);
  for (const report of [status.replace(/\s+/g, ' '), await node.journal()]) {
    assert.match(report, /etcd-join-timout.*etcd-join-timeout/);
    assert.match(report, /phase-attempts.*many/);
    assert.doesNotMatch(report, /close to caCertPath/);
  }
  assert.match((await node.bootstrapctl(['doctor', '--json'])).stdout, /caCertPth.*close to caCertPath/);
});
