import { Clients } from './cluster/clients.ts';
import { REGISTRY } from './cluster/kubeadm-config.ts';
import { createPki, type Pki } from './cluster/pki.ts';
import { LoadBalancer } from './machine/load-balancer.ts';
import { hostPort, Network } from './machine/network.ts';
import { LAB_FOLDER, Sandbox } from './machine/sandbox.ts';
import type { ImageChoice, LabOptions } from './options.ts';
import { baseRoot } from './parts/base-root.ts';
import { nodeRoot, writeFiles } from './parts/debian.ts';
import { commitImage, entrypointImage, existingImage, type HostImage, productImage } from './parts/host-images.ts';
import { type Release, release } from './parts/kubernetes.ts';
import { podLayer } from './parts/pod-images.ts';
import { ensurePrerequisites } from './parts/prerequisites.ts';
import { bottlerocketRoot } from './real/bottlerocket-root.ts';
import { type EtcdRelease, etcdRelease } from './real/etcd.ts';
import { Registries } from './registry/registries.ts';

export const KUBECONFIG = `${LAB_FOLDER}/kubeconfig`;
export const ETCDCTL_TLS = ['cacert', 'cert', 'key'].map((name) => `--${name}=${LAB_FOLDER}/etcd.${name}`);

/** What a lab has before its first machine. */
export interface Site {
  options: LabOptions;
  sandbox: Sandbox;
  network: Network;
  balancer: LoadBalancer;
  pki: Pki;
  clients: Clients;
  root: string;
  /** The root with Bottlerocket's own programs, which nodes get instead if it is set. */
  bottlerocketRoot?: string;
  /** The etcd that the cluster begins with. */
  etcdRelease: EtcdRelease;
  podLayer: string;
  registry: HostImageRegistry;
  registries: Registries;
  log: (line: string) => void;
}

export async function openSite(options: LabOptions): Promise<Site> {
  await ensurePrerequisites();
  const [root, etcd] = await Promise.all([nodeRoot(), etcdRelease(options.etcd ?? process.env.ETCD)]);
  const sandbox = await Sandbox.open();
  try {
    const network = new Network(sandbox, options.ipv6 ?? false);
    const balancer = new LoadBalancer(sandbox, network);
    const serveEndpoint = options.endpoint !== 'vip';
    const [pki, layer] = await Promise.all([
      createPki(sandbox.outside(LAB_FOLDER)),
      podLayer(root),
      network.create(serveEndpoint).then(() => balancer.start(root, serveEndpoint)),
    ]);
    await writeCredentials(sandbox, network, pki);
    const clients = new Clients(balancer, network.endpoint, pki);
    const registry = new HostImageRegistry(root, options.etcdadm ?? process.env.ETCDADM);
    const log = options.log ?? (() => {});
    return {
      options,
      sandbox,
      network,
      balancer,
      pki,
      clients,
      root,
      bottlerocketRoot: await bottlerocketRoot(root, options),
      etcdRelease: etcd,
      podLayer: layer,
      registry,
      registries: new Registries(sandbox, network),
      log,
    };
  } catch (error) {
    await sandbox.close();
    throw error;
  }
}

/** An administrator's kubeconfig for the API server at this host and port. */
export function kubeconfig(server: string, { ca, admin }: Pki): string {
  const cluster = { server: `https://${server}`, 'certificate-authority-data': btoa(ca.cert) };
  const user = { 'client-certificate-data': btoa(admin.cert), 'client-key-data': btoa(admin.key) };
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'lab', cluster }],
    users: [{ name: 'lab', user }],
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab' } }],
    'current-context': 'lab',
  });
}

function writeCredentials(sandbox: Sandbox, network: Network, pki: Pki): Promise<void> {
  const { etcdCa, etcdClient } = pki;
  return writeFiles(sandbox.outside(LAB_FOLDER), {
    kubeconfig: kubeconfig(hostPort(network.endpoint, 6443), pki),
    'etcd.cacert': etcdCa.cert,
    'etcd.cert': etcdClient.cert,
    'etcd.key': etcdClient.key,
  });
}

/** The images that a node's `source` may name. Each is built once, so a lab keeps the product it started with. */
export class HostImageRegistry {
  readonly images = new Map<string, HostImage>();
  readonly #sources = new Map<string, Promise<string>>();
  readonly #root: string;
  readonly #etcdadm?: string;

  constructor(root: string, etcdadm: string | undefined) {
    this.#root = root;
    this.#etcdadm = etcdadm || undefined;
  }

  async source({ entrypoint, image, commit, imageKube }: ImageChoice, clusterRelease: Release): Promise<string> {
    const binaries = imageKube ? await release(imageKube) : clusterRelease;
    const key = JSON.stringify([entrypoint, image, commit, binaries.folder]);
    const name = `${REGISTRY}/bottlerocket-bootstrap:v1-${binaries.minor}-${this.#sources.size + 1}`;
    const source = this.#sources.get(key) ?? this.#add(name, { entrypoint, image, commit }, binaries);
    this.#sources.set(key, source);
    return source;
  }

  /** The folder that stands in for the stock image, less its entrypoint. */
  base(binaries: Release): Promise<string> {
    return baseRoot(this.#root, binaries, this.#etcdadm);
  }

  async #add(name: string, { entrypoint, image, commit }: ImageChoice, binaries: Release): Promise<string> {
    const onBase = (base: string) => {
      if (entrypoint) return entrypointImage(base, entrypoint);
      return commit ? commitImage(base, commit) : productImage(base);
    };
    this.images.set(name, await (image ? existingImage(image) : this.base(binaries).then(onBase)));
    return name;
  }
}
