import type { Settings } from './settings-model.ts';

export const DATASTORE = '/var/lib/bottlerocket/datastore';

/** `refuse` fails every call. `ignore` stores writes and reports success, but its appliers fail. */
export type ApiMode = 'normal' | 'refuse' | 'ignore';

export interface Behaviour {
  mode: ApiMode;
  /** From a commit until its applier writes the files. */
  applySeconds: number;
  /** From a read's answer being made until it arrives. */
  readSeconds: number;
}

export interface Transaction {
  at: number;
  /** Dotted, as in `kubernetes.api-server`. */
  keys: string[];
  /** Only the stand-in records the values, and when it wrote the files. */
  change?: Settings;
  renderedAt?: number;
}

export interface HostApiOptions {
  userData: Settings;
  /** Stops the host container, and starts it again if these settings enable it. */
  restartContainer: (settings: Settings) => Promise<unknown>;
}

/** A node's settings API as the lab sees it, whether it is Bottlerocket's own or the stand-in. */
export interface HostApi {
  readonly settings: Settings;
  readonly transactions: Transaction[];
  /** Rendering failures, which never reach the caller. */
  readonly errors: string[];
  misbehave(behaviour: Partial<Behaviour>): void;
  /** Called at each power-on, with a fresh /etc and before anything runs. */
  boot(): Promise<void>;
  close(): void;
}
