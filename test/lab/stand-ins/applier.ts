import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import type { Machine } from '../machine/machine.ts';
import { until } from '../until.ts';

/** A host/bin/thar-be-settings on the node. It shows in the node's processes and journal as a real applier does. */
export class Applier {
  readonly #socket: Socket;
  readonly #exitCodes: AsyncIterator<string>;

  static async start(machine: Machine): Promise<Applier> {
    const open = async () => {
      const socket = connect(machine.path('/run/lab-appliers.sock'));
      await once(socket, 'connect');
      return new Applier(socket);
    };
    const applier = await until('an applier starts', open, 10_000, 20);
    await applier.log('[INFO] thar-be-settings started');
    return applier;
  }

  private constructor(socket: Socket) {
    this.#socket = socket.on('error', () => socket.destroy());
    this.#exitCodes = createInterface({ input: socket })[Symbol.asyncIterator]();
  }

  /** A power loss ends it. */
  get hasEnded(): boolean {
    return !this.#socket.readable;
  }

  log(line: string): Promise<void> {
    return this.#ask(`log ${line.replaceAll('\n', ' ')}`);
  }

  /** The command is split at spaces. */
  run(command: string): Promise<void> {
    return this.#ask(`run ${command}`);
  }

  end(): void {
    this.#socket.destroy();
  }

  async #ask(request: string): Promise<void> {
    if (this.hasEnded) throw new Error('the applier has ended');
    this.#socket.write(`${request}\n`);
    const { value: code } = await this.#exitCodes.next();
    if (code !== '0') throw new Error(`Restart command failed - '${request.replace('run ', '')}'`);
  }
}
