import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, readlinkSync, watch } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LabNode } from './node.ts';
import { until } from './until.ts';

export interface LogLine {
  time: string;
  level: string;
  msg: string;
  step?: string;
  /** On a run's first line: the milliseconds since its process began. */
  uptime?: number;
  /** On a query of another program: the milliseconds until it answered. */
  took?: number;
}

const LOG = 'bootstrapctl.log';

/** The product's own log, which it writes before it goes on. */
export function productLog(node: LabNode): LogLine[] {
  const text = existsSync(node.persistent(LOG)) ? readFileSync(node.persistent(LOG), 'utf8') : '';
  return text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

export interface NodeProcess {
  /** In this process's namespace, so that it can be signalled without the delay of entering the node's. */
  pid: number;
  parent: number;
  innerPid: number;
  name: string;
  isZombie: boolean;
}

export function processesOf(node: LabNode): NodeProcess[] {
  const namespace = readlinkSync(node.machine.enter.find((flag) => flag.startsWith('--pid='))?.slice(6) ?? '');
  return readdirSync('/proc').flatMap((pid) => {
    try {
      if (!/^\d+$/.test(pid) || readlinkSync(`/proc/${pid}/ns/pid`) !== namespace) return [];
      const status = readFileSync(`/proc/${pid}/status`, 'utf8');
      const field = (name: string) => new RegExp(`^${name}:\\s*(.*)`, 'm').exec(status)?.[1] ?? '';
      const innerPid = Number(field('NSpid').split(/\s+/).at(-1));
      const isZombie = field('State').startsWith('Z');
      return [{ pid: Number(pid), parent: Number(field('PPid')), innerPid, name: field('Name'), isZombie }];
    } catch {
      // It ended while we looked.
      return [];
    }
  });
}

export function entrypointOf(node: LabNode): Promise<NodeProcess> {
  const find = () => {
    const pid = node.entrypointPid();
    return pid && processesOf(node).find(({ innerPid, isZombie }) => innerPid === pid && !isZombie);
  };
  return until(`the entrypoint runs on ${node.name}`, find, 60_000, 5);
}

/** Signals the entrypoint as soon as it logs a wanted line, from line `from` on. Returns that line. */
export async function signalAt(
  node: LabNode,
  wanted: (line: LogLine) => boolean,
  signal: NodeJS.Signals,
  { from = 0, delay = (_: LogLine): number => 0 } = {},
): Promise<LogLine> {
  const { pid } = await entrypointOf(node);
  const watcher = watch(node.persistent());
  let timer: NodeJS.Timeout | undefined;
  try {
    const line = await new Promise<LogLine>((resolve, reject) => {
      const look = () => {
        const lines = productLog(node).slice(from);
        const [found, failure] = [lines.find(wanted), lines.find(({ msg }) => msg.startsWith('failed:'))];
        if (found) resolve(found);
        else if (failure) reject(new Error(`${node.name} ${failure.msg}`));
      };
      timer = setTimeout(() => reject(new Error(`${node.name} never logged what was waited for`)), 240_000);
      watcher.on('change', look);
      look();
    });
    if (delay(line) > 0) await sleep(delay(line));
    process.kill(pid, signal);
    return line;
  } finally {
    clearTimeout(timer);
    watcher.close();
  }
}

export const starts = (step: string) => (line: LogLine) => line.step === step && line.msg === 'started';

/** The steps that these lines of one run leave unfinished. */
export function stepsUnderWay(lines: LogLine[]): string[] {
  const ended = lines.filter(({ msg }) => /^done(:|$)/.test(msg)).map(({ step }) => step);
  return lines.flatMap(({ step, msg }) => (step && msg === 'started' && !ended.includes(step) ? step : []));
}

/**
 * Starts the node and sends SIGKILL during every one of its steps, which the log must confirm. The node needs a short
 * `restartSeconds`. During etcd-join, it is killed after each log message in `joinMoments`.
 */
export async function killDuringEachStep(node: LabNode, joinMoments: RegExp[] = []): Promise<number> {
  const hit = new Set<string>();
  const misses = new Map<string, number>();
  let moments = joinMoments;
  let kills = 0;
  await node.start();
  for (let from = 0; !hit.has('finish'); from = productLog(node).length) {
    const { innerPid } = await entrypointOf(node);
    // A kill at the start of etcd-join could land just past a moment, which then would never come.
    const isDue = (step: string) =>
      !hit.has(step) && (misses.get(step) ?? 0) < 3 && !(step === 'etcd-join' && moments.length > 0);
    const wanted = ({ step = '', msg }: LogLine) =>
      moments.some((pattern) => pattern.test(msg)) || (msg === 'started' && isDue(step));
    // The first try lets the step get into its work. One that was over by then is shot at as it starts.
    const delay = ({ step = '' }: LogLine) => (misses.has(step) || /^(files|final-checks|finish)$/.test(step) ? 0 : 40);
    const { step = '', msg } = await signalAt(node, wanted, 'SIGKILL', { from, delay });
    kills++;
    moments = moments.filter((pattern) => !pattern.test(msg));
    const underWay = stepsUnderWay(productLog(node).slice(from));
    // A step that is too quick on a fresh node gets more tries once the run has come further.
    if (underWay.includes(step)) for (const name of misses.keys()) misses.set(name, 1);
    else misses.set(step, (misses.get(step) ?? 0) + 1);
    for (const name of underWay) hit.add(name);
    await until(`the entrypoint ends on ${node.name}`, () => node.entrypointPid() !== innerPid, 30_000, 5);
  }
  await node.finished();
  const steps = new Set(productLog(node).flatMap(({ step }) => step ?? []));
  assert.deepEqual(
    [...steps].filter((step) => !hit.has(step)),
    [],
    'steps during which no kill landed',
  );
  assert.deepEqual(moments, [], 'moments that never came');
  return kills;
}
