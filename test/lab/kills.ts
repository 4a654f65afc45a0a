import assert from 'node:assert/strict';
import { readdirSync, readFileSync, readlinkSync, watch } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import type { LabNode } from './node.ts';
import { type LogLine, productLog, runsIn, stepsUnderWay } from './product-log.ts';
import { until } from './until.ts';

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

/** Signals the entrypoint as soon as it logs a wanted line. */
export async function signalAt(
  node: LabNode,
  wanted: (line: LogLine) => boolean,
  signal: NodeJS.Signals,
): Promise<void> {
  const { pid } = await entrypointOf(node);
  const watcher = watch(node.persistent());
  let timer: NodeJS.Timeout | undefined;
  try {
    await new Promise<void>((resolve, reject) => {
      const look = () => {
        const lines = productLog(node);
        const failure = lines.find(({ msg }) => msg.startsWith('failed:'));
        if (lines.some(wanted)) resolve();
        else if (failure) reject(new Error(`${node.name} ${failure.msg}`));
      };
      timer = setTimeout(() => reject(new Error(`${node.name} never logged what was waited for`)), 240_000);
      watcher.on('change', look);
      look();
    });
    process.kill(pid, signal);
  } finally {
    clearTimeout(timer);
    watcher.close();
  }
}

/**
 * Starts the node, and has its entrypoint killed during every one of its steps, which the log must confirm. It is also
 * killed just after each log message in `moments`. The node needs a short `restartSeconds`.
 */
export async function killDuringEachStep(node: LabNode, moments: RegExp[] = []): Promise<number> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL('tripwire.ts', import.meta.url))],
    define: { MOMENTS: JSON.stringify(moments.map(({ source }) => source)) },
    bundle: true,
    write: false,
    platform: 'node',
  });
  const disarm = await node.faults.preload(outputFiles.map(({ text }) => text).join(''));
  await node.start();
  await node.finished();
  await disarm();

  const lines = productLog(node);
  const killed = runsIn(lines).slice(0, -1);
  const hit = new Set(killed.flatMap(stepsUnderWay));
  const spared = new Set(lines.flatMap(({ step }) => (step && !hit.has(step) ? step : [])));
  assert.deepEqual([...spared], [], 'steps during which no kill landed');
  const missed = moments.filter((pattern) => !killed.some((run) => pattern.test(run.at(-1)?.msg ?? '')));
  assert.deepEqual(missed, [], 'moments at which no kill landed');
  return killed.length;
}
