import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { apiclient, type Outcome } from './apiclient.ts';
import { keysOf, merge, type Settings } from './settings-model.ts';

/** `refuse` fails every call. `ignore` stores writes and reports success, but renders nothing. */
export type ApiMode = 'normal' | 'refuse' | 'ignore';

export interface Transaction {
  at: number;
  /** Dotted, as in `kubernetes.api-server`. */
  keys: string[];
  change: Settings;
}

/** The caller has its answer before anything is rendered, as on Bottlerocket. */
const APPLY_DELAY_MS = 25;

/** Stands in for Bottlerocket's API server. It runs in the lab's process and listens on the node's /run/api.sock. */
export class SettingsApi {
  settings: Settings;
  mode: ApiMode = 'normal';
  readonly transactions: Transaction[] = [];
  /** Rendering failures, which never reach the caller. */
  readonly errors: string[] = [];
  readonly #apply: (keys: string[]) => Promise<void>;
  #server?: Server;

  constructor(settings: Settings, apply: (keys: string[]) => Promise<void>) {
    this.settings = settings;
    this.#apply = apply;
  }

  async listen(socketPath: string): Promise<void> {
    this.#server = createServer({ allowHalfOpen: true }, (socket) => this.#serve(socket));
    this.#server.listen(socketPath).unref();
    await once(this.#server, 'listening');
  }

  close(): void {
    this.#server?.close();
    this.#server = undefined;
  }

  /** A request is the number of arguments, the arguments and standard input, with a NUL between them. */
  #serve(socket: Socket): void {
    const chunks: Buffer[] = [];
    socket.on('error', () => socket.destroy());
    socket.on('data', (chunk) => chunks.push(chunk));
    socket.on('end', () => {
      const [count, ...fields] = Buffer.concat(chunks).toString().split('\0');
      const { code, output } = this.#answer(fields.slice(0, Number(count)), fields.slice(Number(count)).join('\0'));
      socket.end(`${code}\n${output}`);
    });
  }

  #answer(args: string[], input: string): Outcome {
    if (this.mode === 'refuse') {
      return { code: 1, output: 'Failed to send request: error trying to connect: Connection refused (os error 111)' };
    }
    const outcome = apiclient(args, input, this.settings);
    if (outcome.change) this.#commit(outcome.change);
    return outcome;
  }

  /** A value written again unchanged still counts as changed. */
  #commit(change: Settings): void {
    const keys = keysOf(change);
    this.settings = merge(this.settings, change);
    this.transactions.push({ at: Date.now(), keys, change });
    if (this.mode === 'ignore') return;
    sleep(APPLY_DELAY_MS)
      .then(() => this.#server && this.#apply(keys))
      .catch((error: Error) => this.errors.push(error.message));
  }
}
