import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { filesUnder } from '../logs.ts';
import type { Machine } from '../machine/machine.ts';
import { writeFiles } from '../parts/debian.ts';
import { DATASTORE, type HostApi, type HostApiOptions, type Transaction } from '../stand-ins/host-api.ts';
import { merge, type Settings, type Tree } from '../stand-ins/settings-model.ts';
import { defaultsIn, GLUE } from './bottlerocket-root.ts';

/** The lab's side of Bottlerocket's own programs, which run on the node. It reads what they leave on its disk. */
export class RealSettingsApi implements HostApi {
  readonly #machine: Machine;
  readonly #options: HostApiOptions;
  #lastRead: Settings;
  #server?: Server;

  constructor(machine: Machine, options: HostApiOptions) {
    this.#machine = machine;
    this.#options = options;
    this.#lastRead = options.userData;
  }

  get settings(): Settings {
    if (!existsSync(this.#machine.path('/var/lib/bottlerocket/early-boot-config.ran'))) return this.#options.userData;
    // The datastore has a file for each value. One with a dot in its name holds metadata.
    const files = filesUnder(this.#machine.path(`${DATASTORE}/current/live/settings`), (name) => !name.includes('.'));
    const isBeingWritten = files.some(([, text]) => text === '');
    if (!isBeingWritten) this.#lastRead = files.map(([path, text]) => treeOf(path, text)).reduce(merge, {});
    return this.#lastRead;
  }

  get transactions(): Transaction[] {
    return this.#lines('transactions').map((line) => {
      const [microseconds, keys = ''] = line.split(/ (.*)/);
      const names: string[] = JSON.parse(keys);
      return { at: Number(microseconds) / 1000, keys: names.map((name) => name.replace('settings.', '')) };
    });
  }

  get errors(): string[] {
    return this.#lines('render-errors');
  }

  misbehave(): never {
    throw new Error("Bottlerocket's own API cannot be made slow or broken: set the lab option standInHost");
  }

  async boot(): Promise<void> {
    const machine = this.#machine;
    await cp(join(GLUE, 'units'), machine.path('/etc/systemd/system'), { recursive: true });
    await writeFiles(machine.path('/'), {
      'etc/storewolf/defaults.toml': readFileSync(defaultsIn(machine.spec.root)),
      'var/lib/lab/user-data.json': JSON.stringify(this.#options.userData),
    });
    this.#server = createServer((socket) => {
      const hangUp = () => socket.destroy();
      socket.on('error', hangUp);
      this.#options.restartContainer(this.settings).then(hangUp, hangUp);
    });
    this.#server.listen(machine.path('/run/lab-host-containers.sock')).unref();
    await once(this.#server, 'listening');
  }

  close(): void {
    this.#server?.close();
  }

  #lines(name: string): string[] {
    const path = this.#machine.path(`/var/lib/lab/${name}`);
    return existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : [];
  }
}

function treeOf(path: string, json: string): Tree {
  const segments = path.split('/').map(decodeURIComponent);
  return segments.reduceRight((value, key) => ({ [key]: value }), JSON.parse(json));
}
