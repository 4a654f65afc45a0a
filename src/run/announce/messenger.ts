import type { Api, WritableApi } from '../../kubernetes/api.ts';
import { type Condition, type NodeEvent, recordEvent, setStalledCondition } from '../../kubernetes/node-reports.ts';
import { getCachedNode } from '../../kubernetes/resources.ts';
import { clusterApi } from '../../node/credentials/api.ts';
import { signedApi, signedLifetime } from '../../node/credentials/signed.ts';
import { describesThisMachine } from '../../node/identity/own-node.ts';
import { currentProfile } from '../../node/input.ts';
import type { Readers, Writers } from '../../node/machine.ts';
import { profileOf } from '../../node/profile.ts';
import type { Scope } from '../../system/command.ts';

/** Carries Events and the condition to the cluster. A method rejects if it could not deliver. */
export class Messenger {
  readonly #readers: Readers & Scope;
  readonly #writers: Writers;
  /** Events that are yet to be sent, oldest first. One that recurs meanwhile takes the place of its earlier self. */
  readonly #queue = new Map<string, { event: NodeEvent; time: number }>();
  readonly #counts = new Map<string, number>();
  #latestTime = 0;
  #signed: { node: string; at: number; api: Promise<Api | undefined> } | undefined;

  constructor(readers: Readers & Scope, writers: Writers) {
    this.#readers = readers;
    this.#writers = writers;
  }

  enqueue(event: NodeEvent): void {
    // Events are timed in whole seconds, and a reader must be able to tell which is the latest.
    this.#latestTime = Math.max(Date.now(), this.#latestTime + 1000);
    this.#queue.delete(event.key);
    this.#queue.set(event.key, { event, time: this.#latestTime });
  }

  async sendEvents(node: string): Promise<void> {
    const api = await this.#api(node);
    for (const [key, queued] of [...this.#queue]) {
      const before = this.#counts.get(key);
      const repeat = { time: queued.time, count: before && before + 1 };
      this.#counts.set(key, await recordEvent(api, node, queued.event, repeat));
      if (this.#queue.get(key) === queued) this.#queue.delete(key);
    }
  }

  async sendCondition(name: string, condition: Condition): Promise<void> {
    const api = await this.#api(name);
    const node = await getCachedNode(api, name);
    if (!node || !describesThisMachine(this.#readers.files, node)) throw new Error(`This machine has no Node ${name}.`);
    await setStalledCondition(api, node, condition);
  }

  async #api(node: string): Promise<WritableApi> {
    // A bootstrap token may not post Events, so this profile is made without the user-data that holds one.
    const profile = profileOf(this.#readers);
    const api = (await clusterApi({ ...this.#readers, profile })) ?? (await this.#signedApi(node));
    if (!api) throw new Error('This node has no client certificate.');
    return { ...api, writer: this.#writers.cluster };
  }

  /** The certificate has only the rights of this node's kubelet. */
  #signedApi(node: string): Promise<Api | undefined> {
    const signed = this.#signed;
    if (signed?.node === node && performance.now() - signed.at < signedLifetime / 2) return signed.api;
    const machine = { ...this.#readers, profile: currentProfile(this.#readers) };
    const api = signedApi(machine, this.#writers, { name: `system:node:${node}`, group: 'system:nodes' });
    this.#signed = { node, at: performance.now(), api };
    api.catch(() => {
      this.#signed = undefined;
    });
    return api;
  }
}
