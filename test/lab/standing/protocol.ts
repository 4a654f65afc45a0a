import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { LabOptions, NodeOptions } from '../options.ts';
import { cacheRoot } from '../parts/cache.ts';

// A standing lab lives in a background process. Each command sends it one request and prints its replies.

export type Request =
  | { do: 'up'; options: LabOptions }
  | { do: 'add'; options: NodeOptions; wait: boolean }
  | { do: 'reboot' | 'retire' | 'enter' | 'logs'; node: string }
  | { do: 'client'; client: 'kubectl' | 'etcdctl'; args: string[] }
  | { do: 'nodes' | 'down' };

/** `command` is for the caller to run, with its own terminal. */
export type Reply = { line: string } | { error: string } | { command: string[] } | { done: true };

/** $LAB tells several standing labs apart. */
export const socketPath = () => join(cacheRoot(), `lab-${process.env.LAB || 'default'}.sock`);

export function isUp(): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(socketPath(), () => socket.end(() => resolve(true)));
    socket.on('error', () => resolve(false));
  });
}

export async function ask(request: Request): Promise<string[]> {
  if (!(await isUp())) throw new Error('no lab is up: start one with `scripts/lab up`');
  const socket = connect(socketPath());
  socket.write(`${JSON.stringify(request)}\n`);
  for await (const text of createInterface({ input: socket })) {
    const reply: Reply = JSON.parse(text);
    if ('line' in reply) console.log(reply.line);
    else if ('error' in reply) throw new Error(reply.error);
    else return 'command' in reply ? reply.command : [];
  }
  throw new Error('the lab ended without an answer');
}
