import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { hostname } from 'node:os';
import { json } from 'node:stream/consumers';
import { createSecureContext } from 'node:tls';
import { parseArgs } from 'node:util';
import pRetry from 'p-retry';
import { stringify } from 'yaml';

// Stands in for `etcdadm init|join phase NAME --init-system kubelet`, and is as dangerous: it wipes the data
// directory and adds a voter whenever the real one would. It runs in the host container.

type Member = { name?: string; peerURLs: string[] };

const text = (fallback: string) => ({ type: 'string', default: fallback }) as const;
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    'bind-address': text(''),
    'certs-dir': text('/etc/etcd/pki'),
    'cipher-suites': text(''),
    'data-dir': text('/var/lib/etcd'),
    'image-repository': text(''),
    'init-system': text('systemd'),
    'kubelet-pod-manifest-path': text('/etc/kubernetes/manifests'),
    version: text(''),
  },
});
const [command, word, phase, endpoints = ''] = positionals;
const { 'bind-address': address, 'certs-dir': pki, 'data-dir': data } = flags;
const manifestPath = `${flags['kubelet-pod-manifest-path']}/etcd.manifest`;
const name = hostname();
const [clientUrl, peerUrl] = [`https://${address}:2379`, `https://${address}:2380`];

/** etcdadm's name for each pair, and kubeadm's. The container has nothing else that signs certificates. */
const PAIRS = {
  ca: 'etcd/ca',
  server: 'etcd/server',
  peer: 'etcd/peer',
  'etcdctl-etcd-client': 'etcd/healthcheck-client',
  'apiserver-etcd-client': 'apiserver-etcd-client',
};

/** Keeps a pair that exists, and fails on a torn one. */
function certificates(): void {
  const kubeadm = (...args: string[]) => execFileSync('/opt/bin/kubeadm', args, { encoding: 'utf8' }).trim();
  const scratch = mkdtempSync('/tmp/etcdadm-');
  const apiVersion = 'kubeadm.k8s.io/v1beta3';
  const kubernetesVersion = kubeadm('version', '--output=short');
  const config = [
    { apiVersion, kind: 'InitConfiguration', localAPIEndpoint: { advertiseAddress: address } },
    { apiVersion, kind: 'ClusterConfiguration', certificatesDir: scratch, kubernetesVersion },
  ];
  writeFileSync(`${scratch}/config`, config.map((document) => stringify(document)).join('---\n'));
  for (const folder of [pki, `${scratch}/etcd`]) mkdirSync(folder, { recursive: true });
  for (const [ours, theirs] of Object.entries(PAIRS)) {
    const [kept, made] = [`${pki}/${ours}`, `${scratch}/${theirs}`];
    const exists = existsSync(`${kept}.crt`) || existsSync(`${kept}.key`);
    if (exists) createSecureContext(readPair(kept));
    else kubeadm('init', 'phase', 'certs', theirs.replace('/', '-'), '--config', `${scratch}/config`);
    const [from, to] = exists ? [kept, made] : [made, kept];
    for (const extension of ['key', 'crt']) copyFileSync(`${from}.${extension}`, `${to}.${extension}`);
  }
  rmSync(scratch, { recursive: true });
}

function readPair(stem: string): { cert: Buffer; key: Buffer } {
  return { cert: readFileSync(`${stem}.crt`), key: readFileSync(`${stem}.key`) };
}

function wipe(): void {
  console.error(`Removing existing data dir "${data}"`);
  rmSync(data, { recursive: true, force: true });
}

/** Like the real one, it retries for what amounts to ever. */
function memberCall(action: 'list' | 'add', body: object): Promise<Member[]> {
  const urls = endpoints.split(',');
  const tls = { ca: readFileSync(`${pki}/ca.crt`), ...readPair(`${pki}/etcdctl-etcd-client`) };
  const ask = async (attempt: number) => {
    const url = `${urls[(attempt - 1) % urls.length]}/v3/cluster/member/${action}`;
    const outgoing = request(url, { ...tls, method: 'POST', agent: false, signal: AbortSignal.timeout(5000) });
    const [response] = await once(outgoing.end(JSON.stringify(body)), 'response');
    const { members, message } = (await json(response)) as { members?: Member[]; message?: string };
    if (!members) throw new Error(message);
    return members;
  };
  return pRetry(ask, { retries: 24, minTimeout: 2000 });
}

/** Returns the initial cluster. */
async function membership(): Promise<string> {
  const isOurs = ({ peerURLs }: Member) => peerURLs.includes(peerUrl);
  let members = await memberCall('list', {});
  if (!members.some(isOurs)) {
    wipe();
    console.error('[membership] Adding member');
    members = await memberCall('add', { peerURLs: [peerUrl] });
  }
  if (!members.find(isOurs)?.name) wipe();
  return members.map((member) => `${member.name ?? (isOurs(member) ? name : '')}=${member.peerURLs[0]}`).join();
}

/** The pod has no probes. */
function start(cluster: Record<string, string>): void {
  const tls = (prefix: string, stem: string) => ({
    [`${prefix}CERT_FILE`]: `${pki}/${stem}.crt`,
    [`${prefix}KEY_FILE`]: `${pki}/${stem}.key`,
    [`${prefix}TRUSTED_CA_FILE`]: `${pki}/ca.crt`,
    [`${prefix}CLIENT_CERT_AUTH`]: 'true',
  });
  const variables = {
    ...cluster,
    ...tls('', 'server'),
    ...tls('PEER_', 'peer'),
    NAME: name,
    INITIAL_ADVERTISE_PEER_URLS: peerUrl,
    LISTEN_PEER_URLS: peerUrl,
    ADVERTISE_CLIENT_URLS: clientUrl,
    LISTEN_CLIENT_URLS: `${clientUrl},https://127.0.0.1:2379`,
    CIPHER_SUITES: flags['cipher-suites'],
    DATA_DIR: data,
    STRICT_RECONFIG_CHECK: 'true',
  };
  const folders = Object.entries({ pki, data });
  const container = {
    name: 'etcd',
    image: `${flags['image-repository']}:v${flags.version}`,
    command: ['etcd'],
    env: Object.entries(variables).map(([key, value]) => ({ name: `ETCD_${key}`, value })),
    securityContext: { privileged: true },
    volumeMounts: folders.map(([volume, mountPath]) => ({ name: volume, mountPath })),
  };
  const volumes = folders.map(([volume, path]) => ({ name: volume, hostPath: { path, type: 'Directory' } }));
  const metadata = { labels: { 'k8s-app': 'etcd' }, name: 'etcd', namespace: 'kube-system' };
  const spec = { containers: [container], hostNetwork: true, priorityClassName: 'system-cluster-critical', volumes };
  mkdirSync(data, { recursive: true, mode: 0o700 });
  writeFileSync(manifestPath, stringify({ apiVersion: 'v1', kind: 'Pod', metadata, spec }));
}

const stop = () => rmSync(manifestPath, { force: true });

const phases: Record<string, () => unknown> = {
  'init install': () => [stop(), wipe()],
  'init certificates': certificates,
  'init start': () =>
    start({
      INITIAL_CLUSTER: `${name}=${peerUrl}`,
      INITIAL_CLUSTER_STATE: 'new',
      INITIAL_CLUSTER_TOKEN: randomUUID().slice(0, 8),
    }),
  'join stop': stop,
  'join certificates': certificates,
  'join membership': membership,
  'join configure': membership,
  'join start': async () => start({ INITIAL_CLUSTER: await membership(), INITIAL_CLUSTER_STATE: 'existing' }),
};

const run = word === 'phase' && phases[`${command} ${phase}`];
if (!run) throw new Error(`the etcdadm stand-in lacks "${positionals.join(' ')}"`);
if (flags['init-system'] !== 'kubelet' || !address) {
  throw new Error('the etcdadm stand-in needs --init-system kubelet and --bind-address');
}
await run();
