import { createHash } from 'node:crypto';
import { pipeline, type Readable, Transform } from 'node:stream';
import { DiagnosedError, diagnose } from '../../../diagnoses/diagnosis.ts';
import { shortened } from '../../../system/excerpts.ts';
import { type ClientFiles, throughRelay, type UseRelay } from '../../reach/etcd/relay.ts';
import type { Run } from '../../reach/etcd/tunnel.ts';
import type { SshSession } from '../../reach/ssh/connect.ts';
import type { Outcome, RunOptions } from '../../reach/ssh/connection.ts';

export type Scoped = RunOptions & { signal: AbortSignal };

/** One machine of a cluster, as root in its admin container. A command that fails is thrown. */
export class Host {
  readonly name: string;
  readonly address: string;
  readonly #session: SshSession;

  constructor(name: string, address: string, session: SshSession) {
    this.name = name;
    this.address = address;
    this.#session = session;
  }

  get hostname(): string {
    return this.#session.identity.hostname;
  }

  get isConnected(): boolean {
    return this.#session.connection.isOpen;
  }

  /** Unlike the others, this leaves the exit code to its caller. */
  readonly run: Run = (command, streams, signal) => this.#session.connection.run(command, { ...streams, signal });

  /** Runs bash, which stops at the first error. Values reach a script only as its arguments. */
  async script(script: string, args: string[], options: Scoped): Promise<string> {
    const command = ['bash', '-c', `set -eo pipefail; umask 077; ${script}`, 'bash', ...args];
    return this.#unlessFailed('A command', await this.#session.connection.run(command, options));
  }

  /** Runs one of the host's own programs. */
  async onHost(command: string[], options: Scoped, subject = command[0]): Promise<string> {
    return this.#unlessFailed(subject, await this.#session.connection.runOnHost(command, options));
  }

  async apiclient(args: string[], signal: AbortSignal): Promise<string> {
    const outcome = await this.#session.connection.run(['/usr/local/bin/apiclient', ...args], { signal });
    return this.#unlessFailed('apiclient', outcome);
  }

  /** Writes a file, at a path of the admin container, and proves by its sum that it arrived whole. */
  async upload(path: string, content: Readable, signal: AbortSignal): Promise<void> {
    const sum = createHash('sha256');
    const summing = new Transform({ transform: (chunk, _encoding, next) => next(null, sum.update(chunk) && chunk) });
    const input = pipeline(content, summing, () => {});
    const script = 'mkdir -p -- "$(dirname -- "$1")"; rm -f -- "$1"; tee -- "$1" | sha256sum';
    const received = await this.script(script, [path], { input, signal });
    if (received.startsWith(sum.digest('hex'))) return;
    throw new DiagnosedError(diagnose('etcd-tool-failed', `${this.name}: ${path} did not arrive whole.`));
  }

  /** Lends `use` this machine's place in the network, with one of its certificates. */
  relay<T>(files: ClientFiles, signal: AbortSignal, use: UseRelay<T>): Promise<T> {
    return throughRelay(this.run, files, { signal, patience: 2 }, use);
  }

  close(): Promise<void> {
    return this.#session.close();
  }

  #unlessFailed(subject: string | undefined, { exitCode, stdout, stderr }: Outcome): string {
    if (exitCode === 0) return stdout;
    const lastLines = stderr.split('\n').slice(-3).join(' ');
    const seen = `${subject} failed on ${this.name}, with exit code ${exitCode}. ${shortened(lastLines)}`;
    throw new DiagnosedError(diagnose('etcd-tool-failed', seen));
  }
}
