import type { Session } from '../workstation/cluster/remote/node-pod.ts';
import { printable, type Workstation, type WorkstationOptions } from './workstation.ts';

export type RemoteOptions = WorkstationOptions & { startTimeout?: number };

const defaultStartTimeout = 5 * 60_000;

export function sessionOf({ target, signal, progress }: Workstation, options: RemoteOptions): Session {
  const warn = (message: string): void => {
    progress('');
    // A warning may end in a command, which must stay on one line.
    process.stderr.write(`bootstrapctl: ${printable(message)}\n`);
  };
  return { kubectl: target.kubectl, signal, progress, warn, startTimeout: options.startTimeout ?? defaultStartTimeout };
}
