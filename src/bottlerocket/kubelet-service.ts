import { nodeEntries, publicKubeletJournal } from '../redaction/kubelet-log.ts';
import type { RunCommand, Scope } from '../system/command.ts';
import { errorMessage } from '../system/errors.ts';
import type { FileReader } from '../system/files.ts';
import { runOnHost } from './host-programs.ts';
import type { HostSettings } from './host-settings.ts';
import { errorsIn, type KubeletError, latestQuotes } from './kubelet-journal.ts';
import { rememberPodSecrets } from './pod-secrets.ts';

export type KubeletUnit = {
  active: boolean;
  /** For example `active (running)`. */
  state: string;
  /** How often systemd has restarted it after an exit. A write of its settings starts the count again. */
  restarts: number;
  /** When its present or last process started, in milliseconds since the boot. */
  startedAt: number;
};

const searchedLines = 500;

/** Asks the host's own programs about its kubelet. */
export class KubeletService {
  readonly #run: RunCommand;
  readonly #files: FileReader;
  readonly #host: Pick<HostSettings, 'rememberSecrets'>;
  #version: { text?: string } | undefined;

  constructor(run: RunCommand, files: FileReader, host: Pick<HostSettings, 'rememberSecrets'>) {
    this.#host = host;
    this.#files = files;
    this.#run = run;
  }

  /** Undefined, with one warning, if the image has no way to ask. */
  async version(scope: Scope): Promise<string | undefined> {
    if (this.#version) return this.#version.text;
    try {
      const answer = await runOnHost(this.#run, 'kubelet', ['--version'], scope);
      this.#version = { text: answer.replace('Kubernetes ', '') };
    } catch (error) {
      scope.signal.throwIfAborted();
      scope.log.warn(`The kubelet's version could not be checked: ${errorMessage(error)}`);
      this.#version = {};
    }
    return this.#version.text;
  }

  async unit(scope: Scope): Promise<KubeletUnit> {
    const args = ['show', 'kubelet', '--property=ActiveState,SubState,NRestarts,ExecMainStartTimestampMonotonic'];
    const shown = await runOnHost(this.#run, 'systemctl', args, scope);
    const value = (name: string): string | undefined => new RegExp(`^${name}=(.*)`, 'm').exec(shown)?.[1];
    return {
      active: value('ActiveState') === 'active',
      state: `${value('ActiveState')} (${value('SubState')})`,
      restarts: Number(value('NRestarts') ?? 0),
      startedAt: Number(value('ExecMainStartTimestampMonotonic') ?? 0) / 1000,
    };
  }

  /** The images in the kubelet's store, as far as the host can be asked. */
  async images(scope: Scope): Promise<string[]> {
    const args = ['--namespace=k8s.io', '--connect-timeout=2s', '--timeout=5s', 'images', 'list', '--quiet'];
    const listed = await runOnHost(this.#run, 'ctr', args, scope).catch(() => '');
    return listed.split('\n');
  }

  /** Of its last lines, those that are safe to show. */
  async journal(lines: number, scope: Scope): Promise<string> {
    return publicKubeletJournal(await this.#rawJournal(lines, scope));
  }

  async #rawJournal(lines: number, scope: Scope): Promise<string> {
    const args = ['--unit=kubelet', '--boot', `--lines=${lines}`, '--output=cat', '--no-pager'];
    const [journal] = await Promise.all([
      runOnHost(this.#run, 'journalctl', args, scope),
      this.#host.rememberSecrets(scope),
    ]);
    rememberPodSecrets(this.#files);
    return journal;
  }

  /** The latest errors, oldest first. They are only evidence, so an unreadable journal gives none. */
  async recentErrors(scope: Scope): Promise<KubeletError[]> {
    const journal = await this.#rawJournal(searchedLines, scope).catch(() => '');
    return errorsIn(nodeEntries(journal).join('\n'));
  }

  /** The quotes of the latest distinct errors that mention `subject`. */
  async errors(scope: Scope, subject = ''): Promise<string[]> {
    const errors = await this.recentErrors(scope);
    const relevant = errors.filter(({ message }) => message.includes(subject));
    return latestQuotes(relevant, 3);
  }
}
