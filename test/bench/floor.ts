import { cp, readFile } from 'node:fs/promises';
import { cpus } from 'node:os';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { clientUrl, type Lab, type LabNode, until } from '../lab/index.ts';
import { writeFiles } from '../lab/parts/debian.ts';

const KUBEADM_FOLDER = '/var/lib/kubeadm';
const QUIET_CORES = 0.5;
const SAMPLE_MS = 500;
const LONGEST_SETTLING_MS = 10_000;

function busyMs(): number {
  return cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0);
}

/** Lets the work of a new cluster or node die down. */
export async function settle(): Promise<void> {
  for (let waited = 0; waited < LONGEST_SETTLING_MS; waited += SAMPLE_MS) {
    const before = busyMs();
    await sleep(SAMPLE_MS);
    if (busyMs() - before < QUIET_CORES * SAMPLE_MS) return;
  }
  console.log('  warning: the machine is busy, so these times and the floor are too long');
}

/**
 * The seconds from the start of a lone API server's process until it is ready. It runs on a fresh node, with the flags
 * and the etcd of the control plane `first`.
 */
export async function timeLoneApiServer(lab: Lab, first: LabNode): Promise<number> {
  const node = await lab.addNode({ role: 'worker' });
  const flags = await prepare(lab, first, node);
  await settle();
  const program = '/usr/lib/lab/control-plane/kube-apiserver';
  await node.exec(['systemd-run', '--unit=lone-api-server', '--property=DefaultDependencies=no', program, ...flags]);
  const began = performance.now();
  const isReady = () => lab.site.clients.ready(node.address).then(() => true);
  await until('the lone API server is ready', isReady, 180_000, 50);
  const seconds = (performance.now() - began) / 1000;
  await node.destroy();
  return seconds;
}

/** Gives `node` the files that an API server needs, and returns its flags. */
async function prepare(lab: Lab, first: LabNode, node: LabNode): Promise<string[]> {
  await cp(first.path(KUBEADM_FOLDER), node.path(KUBEADM_FOLDER), { recursive: true });
  const altNames = `IP:${node.address}`;
  const { cert, key } = await lab.issue({ subject: '/CN=kube-apiserver', issuer: lab.pki.ca, altNames });
  await writeFiles(node.path(KUBEADM_FOLDER), { 'pki/apiserver.crt': cert, 'pki/apiserver.key': key });

  const manifest = parse(await readFile(first.path('/etc/kubernetes/static-pods/kube-apiserver'), 'utf8'));
  const [, ...flags]: string[] = manifest.spec.containers[0].command;
  return flags.map((flag) => {
    const [name, value = ''] = flag.split('=');
    if (name === '--advertise-address') return `${name}=${node.address}`;
    if (name === '--etcd-servers') return `${name}=${clientUrl(first.address)}`;
    // A pod has this file mounted from kubeadm's folder.
    if (name === '--audit-policy-file') return `${name}=${KUBEADM_FOLDER}/${basename(value)}`;
    return flag;
  });
}
