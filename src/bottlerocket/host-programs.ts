import { BlockedError, diagnose } from '../diagnoses/diagnosis.ts';
import { CommandError, type RunCommand, type Scope } from '../system/command.ts';
import { SlowAnswerError, unlessThrows } from '../system/errors.ts';
import type { FileReader } from '../system/files.ts';
import { abortAfter } from '../system/poll.ts';
import { hostRoot, onHost } from './paths.ts';

export type HostAccess = { run: RunCommand; files: FileReader };
type CallOptions = Scope & { timeout: number; input?: string };

const apiclient = '/usr/local/bin/apiclient';
const socket = '/run/api.sock';

/** Throws a BlockedError if the API gives no answer, and a CommandError if it refuses a value. */
export async function callApiclient({ run, files }: HostAccess, args: string[], options: CallOptions): Promise<string> {
  const { signal, log, timeout, input } = options;
  const limit = abortAfter(timeout, signal, new SlowAnswerError());
  try {
    return await run(apiclient, [...socketFlags(files), ...args], { signal: limit.signal, log, input, quiet: true });
  } catch (error) {
    // A refused value would be refused again; anything else may pass.
    if (!(error instanceof CommandError) || signal.aborted || /Status 400|data model/.test(error.message)) throw error;
    const cause: unknown = limit.signal.reason ?? error;
    throw new BlockedError(diagnose('settings-api-unavailable', error.message), { cause });
  } finally {
    limit.abort();
  }
}

/** An API server that restarts makes a new socket, while the container's mount keeps the dead one. */
function socketFlags(files: FileReader): string[] {
  const mounted = unlessThrows(() => files.stat(socket));
  const current = unlessThrows(() => files.stat(onHost(socket)));
  const wasReplaced = mounted && current && mounted.ino !== current.ino;
  return wasReplaced ? ['--socket-path', onHost(socket)] : [];
}

/** Runs one of the host's own programs, in the host's root. */
export function runOnHost(run: RunCommand, program: string, args: string[], { signal, log }: Scope): Promise<string> {
  const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, SYSTEMD_IGNORE_CHROOT: '1', SYSTEMD_COLORS: '0' };
  return run('chroot', [hostRoot, `/usr/bin/${program}`, ...args], { signal, log, env, quiet: true });
}
