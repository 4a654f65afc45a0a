import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { stringify } from 'yaml';
import { CommandError, type CommandOptions, runCommand, type Scope } from '../system/command.ts';
import { writeAtomically } from '../system/files.ts';
import { withoutProxy } from '../system/proxy.ts';
import { joinPhasesOf, rejectedPhase } from './phases.ts';

export type KubeadmCall = Scope & Pick<CommandOptions, 'env'> & { documents: object[] };

/** The kubeadm in the image. It cannot change, so what it says of itself is asked once. */
export class Kubeadm {
  readonly #binary: string;
  readonly #configFolder: string;
  #version: string | undefined;
  #joinPhases: string[] | undefined;

  constructor(binary = '/opt/bin/kubeadm', configFolder = '/tmp/bootstrapctl') {
    this.#binary = binary;
    this.#configFolder = configFolder;
  }

  async version(scope: Scope): Promise<string> {
    this.#version ??= await runCommand(this.#binary, ['version', '--output=short'], { ...scope, quiet: true });
    return this.#version;
  }

  /** At verbosity 5 it says why it is retrying, which is all there is to go on when it hangs. */
  run(args: string[], { documents, env = withoutProxy(), signal, log }: KubeadmCall): Promise<string> {
    return runCommand(this.#binary, [...args, '--config', this.#writeConfig(documents), '--v=5'], { signal, log, env });
  }

  /** A full `join`, less the phases that `choose` picks from those this kubeadm has. */
  async joinSkipping(choose: (phases: string[]) => string[], call: KubeadmCall): Promise<void> {
    const { signal, log } = call;
    this.#joinPhases ??= joinPhasesOf(await runCommand(this.#binary, ['join', '--help'], { signal, log, quiet: true }));
    for (;;) {
      const phases: string[] = this.#joinPhases;
      try {
        await this.run(['join', '--skip-phases', choose(phases).join(',')], call);
        return;
      } catch (error) {
        // It rejects a name before it runs anything.
        const rejected = error instanceof CommandError ? rejectedPhase(error.output) : undefined;
        if (!rejected || !phases.includes(rejected)) throw error;
        this.#joinPhases = this.#joinPhases.filter((phase) => phase !== rejected);
      }
    }
  }

  /** Named by content, since phases that run side by side are given different configs. */
  #writeConfig(documents: object[]): string {
    // kubeadm reads YAML 1.1, where a bare `on` or `no` is not a string.
    const text = documents.map((document) => stringify(document, { version: '1.1' })).join('---\n');
    const path = `${this.#configFolder}/kubeadm-${createHash('sha256').update(text).digest('hex').slice(0, 8)}.yaml`;
    if (!existsSync(path)) writeAtomically(path, text);
    return path;
  }
}
