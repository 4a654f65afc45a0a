import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Machine } from '../machine/machine.ts';
import { apiclient, type Outcome } from './apiclient.ts';
import { Applier } from './applier.ts';
import { type Behaviour, DATASTORE, type HostApi, type HostApiOptions, type Transaction } from './host-api.ts';
import { CONTAINER, renderProxyEnv } from './render-host-container.ts';
import { renderKubelet, renderStaticPods } from './render-kubelet.ts';
import { DEFAULTS, keysOf, merge, type Settings } from './settings-model.ts';

/** On EC2, an apply takes up to about a second. */
const USUAL: Behaviour = { mode: 'normal', applySeconds: 0.5, readSeconds: 0 };
const STORE = `${DATASTORE}/settings.json`;

/** Stands in for Bottlerocket's API server. It runs in the lab's process and listens on the node's /run/api.sock. */
export class SettingsApi implements HostApi {
  settings: Settings;
  readonly transactions: Transaction[] = [];
  readonly errors: string[] = [];
  readonly #machine: Machine;
  readonly #options: HostApiOptions;
  #behaviour = USUAL;
  #server?: Server;

  constructor(machine: Machine, options: HostApiOptions) {
    this.#machine = machine;
    this.#options = options;
    this.settings = merge(DEFAULTS, options.userData);
  }

  misbehave(behaviour: Partial<Behaviour>): void {
    this.#behaviour = { ...this.#behaviour, ...behaviour };
  }

  async boot(): Promise<void> {
    const machine = this.#machine;
    if (existsSync(machine.path(STORE))) this.settings = JSON.parse(readFileSync(machine.path(STORE), 'utf8'));
    else this.#store();
    const kubernetes = this.settings.kubernetes ?? {};
    await renderKubelet(machine, kubernetes);
    try {
      renderStaticPods(machine, kubernetes);
    } catch (error) {
      this.errors.push((error as Error).message);
    }
    this.#server = createServer({ allowHalfOpen: true }, (socket) => this.#serve(socket));
    this.#server.listen(machine.path('/run/api.sock')).unref();
    await once(this.#server, 'listening');
  }

  close(): void {
    this.#server?.close();
  }

  /** A request is the number of arguments, the arguments and standard input, with a NUL between them. */
  #serve(socket: Socket): void {
    const chunks: Buffer[] = [];
    socket.on('error', () => socket.destroy());
    socket.on('data', (chunk) => chunks.push(chunk));
    socket.on('end', () => {
      const [count, ...fields] = Buffer.concat(chunks).toString().split('\0');
      this.#answer(fields.slice(0, Number(count)), fields.slice(Number(count)).join('\0')).then(
        ({ code, output }) => socket.end(`${code}\n${output}`),
        (error: Error) => socket.end(`1\nStatus 500: ${error.message}`),
      );
    });
  }

  async #answer(args: string[], input: string): Promise<Outcome> {
    if (this.#behaviour.mode === 'refuse') {
      return { code: 1, output: 'Failed to send request: error trying to connect: Connection refused (os error 111)' };
    }
    const outcome = apiclient(args, input, this.settings);
    if (outcome.change) await this.#commit(outcome.change);
    else await sleep(this.#behaviour.readSeconds * 1000, undefined, { ref: false });
    return outcome;
  }

  /** A value written again unchanged still counts as changed. The caller has its answer once the applier has started. */
  async #commit(change: Settings): Promise<void> {
    const transaction = { at: Date.now(), keys: keysOf(change), change };
    const [snapshot, behaviour] = [merge(this.settings, change), this.#behaviour];
    this.settings = snapshot;
    this.#store();
    this.transactions.push(transaction);
    const applier = await Applier.start(this.#machine);
    const report = async ({ message }: Error) => {
      if (applier.hasEnded) return;
      this.errors.push(message);
      await applier.log(message).catch(() => {});
    };
    void this.#apply(applier, transaction, snapshot, behaviour)
      .catch(report)
      .finally(() => applier.end());
  }

  /** Each applier renders from its own snapshot and takes no lock, so a slow one undoes the work of a later one. */
  async #apply(applier: Applier, transaction: Transaction, snapshot: Settings, behaviour: Behaviour): Promise<void> {
    const machine = this.#machine;
    await sleep(behaviour.applySeconds * 1000, undefined, { ref: false });
    if (behaviour.mode === 'ignore') throw new Error('Failed to write template file to disk: the lab ignores writes');
    await applier.log('[INFO] Writing config files to disk...');
    const touches = (pattern: RegExp) => transaction.keys.some((key) => pattern.test(key));
    const proxy = touches(/^network\.(https|no)-proxy/);
    const restartsKubelet = proxy || touches(/^kubernetes\.(?!static-pods\.)/);
    const kubernetes = snapshot.kubernetes ?? {};
    if (restartsKubelet) await renderKubelet(machine, kubernetes);
    if (touches(/^kubernetes\.(api-server|cluster-domain)/)) await renderProxyEnv(machine, snapshot);
    transaction.renderedAt = Date.now();
    if (touches(/^kubernetes\.static-pods\./)) renderStaticPods(machine, kubernetes);
    if (touches(/^network\.hostname/)) await applier.run(`busybox hostname ${snapshot.network?.hostname}`);
    if (proxy || touches(new RegExp(`^host-containers\\.${CONTAINER}\\.`))) {
      await this.#options.restartContainer(snapshot);
    }
    if (!restartsKubelet) return;
    await applier.run('/usr/bin/systemctl daemon-reload');
    await applier.run('/usr/bin/systemctl try-restart kubelet.service');
  }

  #store(): void {
    mkdirSync(this.#machine.path(DATASTORE), { recursive: true });
    writeFileSync(this.#machine.path(STORE), JSON.stringify(this.settings));
  }
}
