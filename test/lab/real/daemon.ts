import { readFileSync } from 'node:fs';
import { LAB_FOLDER, type Sandbox } from '../machine/sandbox.ts';
import { Hopeless, until } from '../until.ts';

/** A program of the management cluster. It runs in the sandbox, and ends with it. */
export class Daemon {
  readonly #name: string;
  readonly #logFile: string;
  #ended = false;

  constructor(sandbox: Sandbox, name: string, program: string, flags: Record<string, string | number>) {
    const logFile = `${LAB_FOLDER}/${name}.log`;
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    this.#name = name;
    this.#logFile = sandbox.outside(logFile);
    // An empty environment keeps this machine's proxy and kubeconfig away from the program.
    const command = ['env', '--ignore-environment', program, ...args];
    void sandbox.keepRunning(command, logFile).then(() => (this.#ended = true));
  }

  log(): string {
    return readFileSync(this.#logFile, 'utf8');
  }

  /** Ends any `until` at once if the program has exited. */
  assertRunning(): void {
    if (this.#ended) throw new Hopeless(`${this.#name} has exited:\n${this.log().slice(-2000)}`);
  }

  async untilReady(probe: () => Promise<unknown>): Promise<void> {
    await until(`${this.#name} is ready`, async () => {
      this.assertRunning();
      await probe();
      return true;
    });
  }
}
