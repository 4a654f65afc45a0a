import { setMaxListeners } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { supervise } from '../run/supervise.ts';
import { complain, exitCodes } from './output.ts';

export async function run(flags: Record<string, string>): Promise<number> {
  // It lives beside etcd and mostly waits, so it trades V8's compilers and spare heap for memory. Set any earlier,
  // these would make Node compile its own modules afresh.
  setFlagsFromString('--optimize-for-size --semi-space-growth-factor=1 --no-turbofan --no-maglev --no-sparkplug');
  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => stop.abort());
  // Many requests share one signal, and Node's warning about that would reach the console.
  setMaxListeners(0);
  const ending = await supervise(flags, stop.signal);
  if (ending === 'already-running')
    complain('A run is already going on this node. See `status`; `retry` starts it over.');
  return ending === 'stopped' ? exitCodes.fine : exitCodes.problem;
}
