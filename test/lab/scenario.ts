import { join } from 'node:path';
import { PROJECT_ROOT } from '../../scripts/image/bundle.ts';
import { Lab } from './lab.ts';
import { keepLogs } from './logs.ts';
import type { LabOptions } from './options.ts';
import { findLeaks } from './secrets.ts';

export interface ScenarioInfo {
  about: string;
  /** Part of the set that runs by default. */
  core?: boolean;
  /** The version that the scenario needs, whatever is asked for. */
  kube?: string;
  labOptions?: LabOptions;
  timeoutMinutes?: number;
  /** Why it cannot run here, if so. */
  skip?: string | false;
}

export interface Scenario extends ScenarioInfo {
  run: (lab: Lab) => Promise<void>;
}

export const scenario = (info: ScenarioInfo, run: Scenario['run']): Scenario => ({ ...info, run });

const labRuns: Promise<unknown>[] = [];

/** Resolves when every lab that `withLab` has opened so far is closed. */
export async function allLabsClosed(): Promise<void> {
  await Promise.allSettled(labRuns);
}

/** Gives `use` a lab, searches the logs for secrets afterwards, and on any failure keeps them in lab-logs/<name>. */
export function withLab<T>(name: string, options: LabOptions, use: (lab: Lab) => Promise<T>): Promise<T> {
  const run = openAndUse(name, options, use);
  labRuns.push(run);
  return run;
}

async function openAndUse<T>(name: string, options: LabOptions, use: (lab: Lab) => Promise<T>): Promise<T> {
  const lab = await Lab.open(options);
  const keep = () =>
    keepLogs(lab, join(PROJECT_ROOT, 'lab-logs', name)).then(
      () => lab.log(`logs kept in lab-logs/${name}`),
      (reason: Error) => lab.log(`could not keep the logs: ${reason.message}`),
    );
  try {
    const result = await untilAborted(() => use(lab), options.signal);
    const leaks = await findLeaks(lab);
    if (leaks.length > 0) throw new Error(`secrets reached the logs:\n${leaks.join('\n')}`);
    if (process.env.KEEP_LOGS) await keep();
    return result;
  } catch (error) {
    await keep();
    throw error;
  } finally {
    await lab.close();
  }
}

function untilAborted<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    signal?.addEventListener('abort', () => reject(signal.reason));
    work().then(resolve, reject);
  });
}

export function runScenario(name: string, chosen: Scenario, asked: LabOptions): Promise<void> {
  const { run, kube, labOptions } = chosen;
  const options = {
    ...asked,
    ...labOptions,
    ...(kube && { kube, binaries: undefined }),
    nodes: { ...asked.nodes, ...labOptions?.nodes },
  };
  return withLab(name, options, run);
}
