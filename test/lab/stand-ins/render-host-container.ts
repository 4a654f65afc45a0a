import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Machine } from '../machine/machine.ts';
import { bind, KERNEL_MOUNTS, namespaces, PATH, privilegedProcess } from '../machine/oci.ts';
import { cacheRoot } from '../parts/cache.ts';
import type { HostImage } from '../parts/host-images.ts';
import type { Settings } from './settings-model.ts';

export const CONTAINER = 'kubeadm-bootstrap';
export const UNIT = `host-containers@${CONTAINER}.service`;
export const PERSISTENT_FOLDER = `/local/host-containers/${CONTAINER}`;
/** If this file exists, the container's Node runs it first. */
export const PRELOAD = '/var/lib/lab/faults/preload.cjs';

/** Writes what host/bin/host-ctr needs. It pulls a source that is not among `images`. */
export async function renderHostContainer(
  machine: Machine,
  settings: Settings,
  images: ReadonlyMap<string, HostImage>,
  held: boolean,
): Promise<void> {
  const { enabled, source = '', 'user-data': userData } = settings['host-containers']?.[CONTAINER] ?? {};
  await mkdir(machine.path(PERSISTENT_FOLDER), { recursive: true, mode: 0o700 });
  if (userData !== undefined) {
    await replaceFile(machine.path(`${PERSISTENT_FOLDER}/user-data`), Buffer.from(userData, 'base64'));
  }
  const folder = machine.path(`/etc/host-containers/${CONTAINER}`);
  const image = images.get(source);
  const faultEnv = existsSync(machine.path(PRELOAD)) ? [`NODE_OPTIONS=--require /.bottlerocket/rootfs${PRELOAD}`] : [];
  const files = {
    source,
    layers: image?.layers.map((layer) => join('/usr/lib/lab/cache', relative(cacheRoot(), layer))).join(':'),
    'config.json': JSON.stringify(runtimeSpec(settings, image ?? { layers: [], config: {} }, faultEnv)),
    enabled: enabled && !held ? '' : undefined,
  };
  await mkdir(folder, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    await (content === undefined ? rm(path, { force: true }) : replaceFile(path, content));
  }
}

/** The kubelet's settings feed NO_PROXY. The container is not restarted, and gets the new value at its next start. */
export async function renderProxyEnv(machine: Machine, settings: Settings): Promise<void> {
  const path = machine.path(`/etc/host-containers/${CONTAINER}/config.json`);
  const spec: { process: { env: string[] } } = JSON.parse(await readFile(path, 'utf8'));
  spec.process.env = [...spec.process.env.filter((entry) => !/^(https|no)_proxy=/i.test(entry)), ...proxyEnv(settings)];
  await replaceFile(path, JSON.stringify(spec));
}

/** A scenario may read the file while it is rendered again, so it is never missing or half written. */
async function replaceFile(path: string, content: string | Buffer): Promise<void> {
  const temporary = `${path}.${randomUUID()}`;
  await writeFile(temporary, content);
  await rename(temporary, path);
}

function runtimeSpec(settings: Settings, { config }: HostImage, faultEnv: string[]): object {
  const superpowered = settings['host-containers']?.[CONTAINER]?.superpowered;
  const imageEnv = config.Env ?? [];
  const env = [
    ...(imageEnv.some((entry) => entry.startsWith('PATH=')) ? [] : [PATH]),
    ...imageEnv,
    ...proxyEnv(settings),
    ...faultEnv,
  ];
  return {
    ociVersion: '1.0.2',
    hostname: settings.network?.hostname,
    root: { path: 'root' },
    process: privilegedProcess([...(config.Entrypoint ?? []), ...(config.Cmd ?? [])], env, config.WorkingDir || '/'),
    mounts: [
      ...KERNEL_MOUNTS,
      bind('/sys', '/sys', 'ro'),
      bind(PERSISTENT_FOLDER, `/.bottlerocket/host-containers/${CONTAINER}`),
      bind(PERSISTENT_FOLDER, '/.bottlerocket/host-containers/current'),
      bind('/run/api.sock', '/run/api.sock'),
      bind('/usr/bin/apiclient', '/usr/local/bin/apiclient', 'ro'),
      bind('/usr', '/.lab', 'ro'),
      ...['/etc/hosts', '/etc/resolv.conf', '/etc/bottlerocket-release'].map((path) => bind(path, path, 'ro')),
      ...(superpowered ? [bind('/', '/.bottlerocket/rootfs', 'ro', 'rprivate')] : []),
    ],
    linux: {
      cgroupsPath: `/host-containers/${CONTAINER}`,
      namespaces: namespaces('mount', 'uts', 'ipc', ...(superpowered ? [] : ['pid'])),
      resources: { devices: [{ allow: true, access: 'rwm' }] },
      readonlyPaths: ['/proc/sys', '/proc/sysrq-trigger'],
    },
  };
}

function proxyEnv({ network, kubernetes }: Settings): string[] {
  const apiServer = kubernetes?.['api-server'];
  const direct = [...(network?.['no-proxy'] ?? []), 'localhost', '127.0.0.1'];
  if (apiServer && URL.canParse(apiServer)) direct.push(new URL(apiServer).hostname);
  if (kubernetes?.['cluster-domain']) direct.push(`.${kubernetes['cluster-domain']}`);
  const values = { HTTPS_PROXY: network?.['https-proxy'], NO_PROXY: direct.join() };
  return Object.entries(values).flatMap(([name, value]) =>
    value ? [`${name}=${value}`, `${name.toLowerCase()}=${value}`] : [],
  );
}
