import { join, relative } from 'node:path';
import { REGISTRY } from '../cluster/kubeadm-config.ts';
import { issue, type Pair } from '../cluster/pki.ts';
import type { Network } from '../machine/network.ts';
import { PATH } from '../machine/oci.ts';
import { LAB_FOLDER, type Sandbox } from '../machine/sandbox.ts';
import { cacheRoot } from '../parts/cache.ts';
import { registryTools, writeFiles } from '../parts/debian.ts';
import { Registry, type RegistryOptions } from './registry.ts';

const CERT_FOLDER = `${LAB_FOLDER}/registry-ca`;
const HOSTS_FILE = `${LAB_FOLDER}/hosts`;
/** Registries get their addresses from here up. */
const FIRST_HOST = 240;

interface Shared {
  ca: Pair;
  tools: string;
}

/** A lab's registries, with their names and their CA. Nothing is fetched or run before the first one starts. */
export class Registries {
  readonly #sandbox: Sandbox;
  readonly #network: Network;
  readonly #all: Registry[] = [];
  #preparing?: Promise<Shared>;
  #shared?: Shared;

  constructor(sandbox: Sandbox, network: Network) {
    this.#sandbox = sandbox;
    this.#network = network;
  }

  async start({ host = REGISTRY, login, megabits }: RegistryOptions): Promise<Registry> {
    if (this.#all.some((other) => other.host === host)) throw new Error(`the lab already has a registry ${host}`);
    const id = `registry${this.#all.length}`;
    const address = this.#network.address(FIRST_HOST + this.#all.length);
    const registry = new Registry(this.#sandbox, { id, host, address, login, certFolder: CERT_FOLDER });
    this.#all.push(registry);

    this.#preparing ??= this.#prepare();
    const { ca, tools } = await this.#preparing;
    await this.#network.addNamespace(id);
    await this.#network.plugIn(id, { address });
    const labFolder = this.#sandbox.outside(LAB_FOLDER);
    await writeFiles(labFolder, { hosts: `127.0.0.1 localhost\n${this.#hostLines()}` });
    const pair = await issue(labFolder, { subject: `/CN=${host}`, issuer: ca, altNames: `DNS:${host},IP:${address}` });
    await registry.serve(join(tools, 'usr/bin/docker-registry'), pair);
    if (megabits) await registry.limit(megabits);
    return registry;
  }

  /** What a node's /etc needs for pulls. */
  nodeFiles(): Record<string, string> {
    if (!this.#shared) return {};
    const { ca, tools } = this.#shared;
    const toolsOnNode = join('/usr/lib/lab/cache', relative(cacheRoot(), tools));
    return {
      hosts: this.#hostLines(),
      'ssl/certs/ca-certificates.crt': ca.cert,
      'lab/tools': toolsOnNode,
      // Bottlerocket has unpigz, which containerd prefers to its own, slower gunzip.
      'systemd/system/containerd.service.d/unpigz.conf': `[Service]\nEnvironment=${PATH}:${toolsOnNode}/usr/bin\n`,
    };
  }

  async #prepare(): Promise<Shared> {
    const labFolder = this.#sandbox.outside(LAB_FOLDER);
    const [ca, tools] = await Promise.all([issue(labFolder, { subject: '/CN=registries' }), registryTools()]);
    await writeFiles(this.#sandbox.outside('/'), { [`${CERT_FOLDER}/ca.crt`]: ca.cert, [HOSTS_FILE]: '' });
    // Commands in the sandbox, which play the workstation, find the registries by name too.
    await this.#sandbox.run(['mount', '--bind', HOSTS_FILE, '/etc/hosts']);
    this.#shared = { ca, tools };
    return this.#shared;
  }

  #hostLines(): string {
    return this.#all.map(({ address, host }) => `${address} ${host}\n`).join('');
  }
}
