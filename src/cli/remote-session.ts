import type { Session } from '../workstation/cluster/remote/node-pod.ts';
import { printAside, wrap } from './output.ts';
import type { Workstation, WorkstationOptions } from './workstation.ts';

export type RemoteOptions = WorkstationOptions & { startTimeout?: number };

const defaultStartTimeout = 5 * 60_000;

export function sessionOf({ target, signal, progress }: Workstation, options: RemoteOptions): Session {
  const warn = (message: string, command?: string): void => {
    progress('');
    printAside([...wrap('', `bootstrapctl: ${message}`), ...(command ? [`  ${command}`] : [])]);
  };
  return { kubectl: target.kubectl, signal, progress, warn, startTimeout: options.startTimeout ?? defaultStartTimeout };
}
