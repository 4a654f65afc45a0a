import type { Lab } from '../lab.ts';
import type { LabNode } from '../node.ts';
import { repeat } from './repeat.ts';

const LEASE = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/plndr-cp-lock';
const POLL_MS = 250;

export interface Handover {
  from: string;
  /** From the holder's loss of power until the address answers again. */
  afterDeletionMs: number;
  /** From the holder's last answer. Its API server stops answering earlier, when its etcd member is removed. */
  outageMs: number;
}

/** Keeps reading kube-vip's lease through the cluster's address, to time each handover. */
export class AddressWatch {
  readonly handovers: Handover[] = [];
  readonly #lab: Lab;
  #holder?: string;
  #lastAnswer = 0;
  #deleted?: { name: string; at: number };

  constructor(lab: Lab, signal: AbortSignal) {
    this.#lab = lab;
    // A request to a machine that is off hangs, so no request waits for the one before it.
    void repeat(async () => void this.#ask().catch(() => {}), POLL_MS, signal);
  }

  noteDeletion({ name }: LabNode): void {
    if (name === this.#holder) this.#deleted = { name, at: Date.now() };
  }

  async #ask(): Promise<void> {
    const { spec } = await this.#lab.api<{ spec: { holderIdentity?: string } }>('GET', LEASE);
    const now = Date.now();
    if (this.#deleted && spec.holderIdentity !== this.#deleted.name) {
      const { name, at } = this.#deleted;
      const handover = { from: name, afterDeletionMs: now - at, outageMs: now - this.#lastAnswer };
      this.handovers.push(handover);
      this.#deleted = undefined;
      this.#lab.log(
        `${spec.holderIdentity} serves the address ${handover.afterDeletionMs} ms after the deletion of ${name}, ` +
          `and ${handover.outageMs} ms after its last answer`,
      );
    }
    this.#holder = spec.holderIdentity;
    this.#lastAnswer = now;
  }
}
