import type { RunCommand, Scope } from '../system/command.ts';
import { errorMessage } from '../system/errors.ts';
import { hostRoot } from './paths.ts';

/** `state` is for example `active (running)`. */
export type KubeletUnit = { active: boolean; state: string; restarts: number };

/** Asks the host's own programs about its kubelet. */
export class KubeletService {
  readonly #run: RunCommand;
  #version: { text?: string } | undefined;

  constructor(run: RunCommand) {
    this.#run = run;
  }

  /** Undefined, with one warning, if the image has no way to ask. */
  async version(scope: Scope): Promise<string | undefined> {
    if (this.#version) return this.#version.text;
    try {
      const answer = await this.#runOnHost('kubelet', ['--version'], scope);
      this.#version = { text: answer.replace('Kubernetes ', '') };
    } catch (error) {
      scope.signal.throwIfAborted();
      scope.log.warn(`The kubelet's version could not be checked: ${errorMessage(error)}`);
      this.#version = {};
    }
    return this.#version.text;
  }

  async unit(scope: Scope): Promise<KubeletUnit> {
    const args = ['show', 'kubelet', '--property=ActiveState,SubState,NRestarts'];
    const shown = await this.#runOnHost('systemctl', args, scope);
    const value = (name: string): string | undefined => new RegExp(`^${name}=(.*)`, 'm').exec(shown)?.[1];
    return {
      active: value('ActiveState') === 'active',
      state: `${value('ActiveState')} (${value('SubState')})`,
      restarts: Number(value('NRestarts') ?? 0),
    };
  }

  journal(lines: number, scope: Scope): Promise<string> {
    const args = ['--unit=kubelet', '--boot', `--lines=${lines}`, '--output=cat', '--no-pager'];
    return this.#runOnHost('journalctl', args, scope);
  }

  /** The latest distinct errors that mention `subject`. They are only evidence, so an unreadable journal gives none. */
  async errors(scope: Scope, subject = ''): Promise<string[]> {
    const journal = await this.journal(300, scope).catch(() => '');
    const errors = journal
      .split('\n')
      .filter((line) => /^[EF]\d{4} |^error/i.test(line) && line.includes(subject))
      .map((line) => line.replace(/^[EF]\d{4} [^\]]*\] /, '').replace(/\\*"/g, ''))
      .map((message) => message.slice(0, 240).trim());
    return [...new Set(errors.reverse())].slice(0, 3).reverse();
  }

  #runOnHost(program: string, args: string[], { signal, log }: Scope): Promise<string> {
    const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, SYSTEMD_IGNORE_CHROOT: '1', SYSTEMD_COLORS: '0' };
    return this.#run('chroot', [hostRoot, `/usr/bin/${program}`, ...args], { signal, log, env, quiet: true });
  }
}
