import type { RunCommand, Scope } from '../system/command.ts';
import { hostRoot } from './paths.ts';

/** Runs one of the host's own programs, in the host's root. */
export function runOnHost(run: RunCommand, program: string, args: string[], { signal, log }: Scope): Promise<string> {
  const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, SYSTEMD_IGNORE_CHROOT: '1', SYSTEMD_COLORS: '0' };
  return run('chroot', [hostRoot, `/usr/bin/${program}`, ...args], { signal, log, env, quiet: true });
}
