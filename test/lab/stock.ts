import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, parse as parsePath } from 'node:path';
import { parse, stringify } from 'yaml';
import { peerUrl } from './cluster/etcd.ts';
import { memberOf } from './judge.ts';
import type { Lab } from './lab.ts';
import type { LabNode } from './node.ts';
import { writeFiles } from './parts/debian.ts';
import { CONTAINER } from './stand-ins/render-host-container.ts';
import { until } from './until.ts';

/** How far the stock entrypoint got with a control-plane join. */
export type Progress = 'member-added' | 'learner-running' | 'voter-running' | 'finished';

export const IDLE = join(import.meta.dirname, 'host/bin/idle');
const CONFIG = '/var/lib/kubeadm/stand-in.yaml';

/** Stands in for the stock entrypoint: the same kubeadm phases and settings, stopped where a scenario asks. */
export async function leaveAsStock(lab: Lab, progress: Progress): Promise<LabNode> {
  const node = await lab.addNode({ entrypoint: IDLE });
  await node.start();
  await until('the idle container runs', () => node.entrypointPid());
  const inContainer = (script: string) => node.apiclient(['exec', CONTAINER, 'bash', '-c', script]);
  const kubeadm = (args: string) => `/opt/bin/kubeadm join ${args} --config ${CONFIG}`;
  const config = await writeUserFiles(node);
  await inContainer(
    'for link in /var/lib/kubeadm /etc/kubernetes; do ln -sfn /.bottlerocket/rootfs/var/lib/kubeadm $link; done',
  );
  await inContainer(kubeadm('phase control-plane-prepare all'));
  await switchKubelet(lab, node);
  await lab.deleteToken(node.token);
  const discovery = { file: { kubeConfigPath: '/etc/kubernetes/admin.conf' } };
  writeFileSync(node.path(CONFIG), stringify({ ...config, discovery }));

  if (progress !== 'member-added' || lab.release.minor >= 33) {
    // kubeadm adds it itself, but would be refused while the last change of members is fresh.
    await until('etcd takes a learner', () =>
      lab.etcdctl('member', 'add', node.name, '--learner', `--peer-urls=${peerUrl(node.address)}`),
    );
  }
  const skipped =
    'preflight,control-plane-prepare,kubelet-start,control-plane-join,kubelet-wait-bootstrap,wait-control-plane';
  const written = 'until [ -s /etc/kubernetes/manifests/etcd.yaml ] || ! kill -0 $!; do :; done';
  await inContainer(`${kubeadm(`--skip-phases ${skipped}`)} & ${written}; kill $!`);
  if (progress !== 'member-added') {
    await enableStaticPods(node);
    await until('its member starts', async () => (await memberOf(lab, node))?.name);
  }
  if (progress === 'voter-running' || progress === 'finished') {
    const { hexId = '' } = (await memberOf(lab, node)) ?? {};
    await until('its member is promoted', () => lab.etcdctl('member', 'promote', hexId));
  }
  if (progress === 'finished') {
    await inContainer(kubeadm('phase control-plane-join mark-control-plane'));
    await until(
      'its API server is ready',
      () => lab.kubectl(`--server=https://${node.address}:6443`, 'get', '--raw=/readyz'),
      120_000,
      1000,
    );
  }
  await node.apiclient(['set', `host-containers.${CONTAINER}.enabled=false`]);
  await until('its container stops', () => !node.containerRuns());
  return node;
}

async function writeUserFiles(node: LabNode): Promise<object> {
  const userData = readFileSync(node.persistent('user-data'), 'utf8').replace('{{ ds.meta_data.hostname }}', node.name);
  const files: { path: string; content: string }[] = parse(userData).write_files;
  const onHost = (path: string) => path.replace('/etc/kubernetes', '/var/lib/kubeadm').replace(/^\/tmp\/.*/, CONFIG);
  await writeFiles(
    node.path('/'),
    Object.fromEntries(files.map(({ path, content }) => [onHost(path).slice(1), content])),
  );
  writeFileSync(node.persistent('.ran'), '');
  return parse(readFileSync(node.path(CONFIG), 'utf8'));
}

async function switchKubelet(lab: Lab, node: LabNode): Promise<void> {
  const settings = {
    'api-server': `https://${lab.endpoint}:6443`,
    'cluster-certificate': readFileSync(node.path('/var/lib/kubeadm/pki/ca.crt')).toString('base64'),
    'cluster-dns-ip': '10.96.0.10',
    'bootstrap-token': node.token,
    'authentication-mode': 'tls',
    'standalone-mode': false,
  };
  await node.apiclient(['apply'], { input: JSON.stringify({ settings: { kubernetes: settings } }) });
  await until(`${node.name} is Ready`, async () => {
    const { status, spec } = (await lab.kubeNode(node.name)) ?? {};
    return spec?.providerID && status?.conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
  });
}

async function enableStaticPods(node: LabNode): Promise<void> {
  const folder = node.path('/var/lib/kubeadm/manifests');
  const pods = readdirSync(folder).map((file) => {
    return [parsePath(file).name, { manifest: readFileSync(join(folder, file)).toString('base64'), enabled: true }];
  });
  await node.apiclient(['apply'], {
    input: JSON.stringify({ settings: { kubernetes: { 'static-pods': Object.fromEntries(pods) } } }),
  });
}

/** With $BASELINE naming the real stock entrypoint, that finishes the node; otherwise the stand-in does. */
export async function finishedByStock(lab: Lab): Promise<LabNode> {
  const entrypoint = process.env.BASELINE;
  if (!entrypoint) return leaveAsStock(lab, 'finished');
  if (!existsSync(entrypoint)) throw new Error(`BASELINE names ${entrypoint}, which does not exist`);
  // From 1.33 it exits 1 after joining, and disables its container at its next start.
  return lab.joinControlPlane({ entrypoint, mayLeak: true, restartSeconds: 1 });
}
