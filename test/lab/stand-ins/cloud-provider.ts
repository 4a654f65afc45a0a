import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Clients, KubeNode } from '../cluster/clients.ts';

const UNINITIALIZED = 'node.cloudprovider.kubernetes.io/uninitialized';

/** Stands in for vSphere's cloud provider: gives each new Node its providerID and lifts the taint. */
export class CloudProvider {
  readonly #clients: Clients;
  readonly #providerIdOf: (node: KubeNode) => string | undefined;
  #running?: AbortController;

  constructor(clients: Clients, providerIdOf: (node: KubeNode) => string | undefined) {
    this.#clients = clients;
    this.#providerIdOf = providerIdOf;
  }

  resume(): void {
    if (this.#running) return;
    this.#running = new AbortController();
    void this.#keepWatching(this.#running.signal);
  }

  pause(): void {
    this.#running?.abort();
    this.#running = undefined;
  }

  async #keepWatching(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      // The cluster may be down, or not there yet. A new watch starts with every Node, so nothing is missed.
      await this.#watch(signal).catch(() => sleep(200));
    }
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const events = await this.#clients.watch('/api/v1/nodes', signal);
    try {
      for await (const line of createInterface({ input: events })) {
        const { type, object } = JSON.parse(line) as { type: string; object: KubeNode };
        if (!signal.aborted && (type === 'ADDED' || type === 'MODIFIED')) await this.#initialise(object);
      }
    } finally {
      events.destroy();
    }
  }

  async #initialise(node: KubeNode): Promise<void> {
    const { name, resourceVersion } = node.metadata;
    const taints = node.spec.taints ?? [];
    const providerID = node.spec.providerID ?? this.#providerIdOf(node);
    if (!providerID || !taints.some(({ key }) => key === UNINITIALIZED)) return;
    const spec = { providerID, taints: taints.filter(({ key }) => key !== UNINITIALIZED) };
    await this.#clients
      .api('PATCH', `/api/v1/nodes/${name}`, { metadata: { resourceVersion }, spec })
      .catch((error: Error) => {
        // After a conflict, the newer Node is already on its way through the watch.
        if (!error.message.includes('HTTP 409')) throw error;
      });
  }
}
