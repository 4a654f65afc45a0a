import assert from 'node:assert/strict';
import { editClusterConfiguration } from '../lab/cluster/cluster-api.ts';
import { addArgument } from '../lab/cluster/kubeadm-config.ts';
import { toldByBoth, typeCommand } from '../lab/cures.ts';
import { type Lab, scenario, until } from '../lab/index.ts';
import { putPodImages } from '../lab/registry/images.ts';

const about =
  'a kubelet that exits, a pause image and a login that are missing, and an API server that refuses its probe';

const FULL_DISK = [
  'panic: write /var/lib/etcd/member/snap/db: no space left on device',
  '',
  'goroutine 1 [running]:',
  ...['Put', 'Commit', 'Start', 'Main'].flatMap((name) => [
    `go.etcd.io/etcd/server.${name}(0x0)`,
    '\tserver/main.go:32 +0x17',
  ]),
].join('\n');

export default scenario({ about }, async (lab) => {
  const registry = await lab.startRegistry({ login: { username: 'ops', password: 'r3gistry-Secret' } });
  await lab.init();
  await reservedLabel(lab);

  await editClusterConfiguration(lab.site.clients, ({ apiServer }) =>
    addArgument(apiServer as { extraArgs: object }, 'anonymous-auth', 'false'),
  );
  const node = await lab.addNode({ withhold: ['pause', 'etcd'] });
  const makeRoom = await node.faults.crash('etcd', FULL_DISK);
  await node.start();
  const pause = await toldByBoth(lab, node, 'pause-image-not-pulled', /pause image \S+\/pause:3\.10 /, 'running');
  assert.match(pause.cure, /login/);

  await putPodImages(lab, registry, ['pause']);
  await registry.logIn(node);
  await toldByBoth(lab, node, 'image-not-pulled', /etcd:v3.*not found/s, 'running');

  await node.exec(['systemctl', 'stop', 'kubelet']);
  const stopped = await toldByBoth(lab, node, 'kubelet-down', /inactive/, 'running');
  await putPodImages(lab, registry, ['etcd']);
  await registry.logIn(node, { username: 'ops', password: 'wrong' });
  await typeCommand(lab, stopped, node);
  await toldByBoth(lab, node, 'registry-login-needed', /etcd:v3.*401 Unauthorized/s, 'running');
  await registry.logIn(node);

  const full = await toldByBoth(lab, node, 'disk-full', /panic: write .* no space left on device$/, 'running');
  assert.doesNotMatch(full.seen, /\.go:\d/);
  await makeRoom();

  await toldByBoth(lab, node, 'anonymous-auth-disabled', /401.*--anonymous-auth=false/, 'running');
});

async function reservedLabel(lab: Lab): Promise<void> {
  const labels = { 'node-role.kubernetes.io/worker': 'true' };
  const node = await lab.addNode({ role: 'worker', bottlerocket: { kubernetes: { 'node-labels': labels } } });
  await node.start();
  const { cure } = await toldByBoth(lab, node, 'kubelet-down', /node-role\.kubernetes\.io\/worker/, 'running');
  assert.match(cure, /may not set that label/);

  const restarts = node.kubeletStarts();
  const others = new Set<string | undefined>();
  await until('the kubelet has crashed twice more', () => {
    others.add(node.state()?.diagnosis?.id);
    return node.kubeletStarts() >= restarts + 2;
  });
  assert.deepEqual([...others], ['kubelet-down']);
  await node.destroy();
}
