import { once } from 'node:events';
import packageJson from '../../package.json' with { type: 'json' };
import { persistentPaths } from '../bottlerocket/paths.ts';
import { DiagnosedError, diagnose, FatalError } from '../diagnoses/diagnosis.ts';
import { onNode } from '../diagnoses/shell.ts';
import { Journal } from '../engine/journal.ts';
import { leadingStep, now } from '../engine/record.ts';
import { readSettings } from '../node/input.ts';
import { openMachine, type System } from '../node/machine.ts';
import { freshState, readState, type State, statePaths } from '../node/state.ts';
import { nodePolicy } from '../node/step.ts';
import { finish } from '../steps/finish.ts';
import { errorMessage, unlessThrows } from '../system/errors.ts';
import { createLog, type Log } from '../system/log.ts';
import { childAbort } from '../system/poll.ts';
import { Announcer } from './announce/announcer.ts';
import { bootstrap } from './bootstrap.ts';
import { listenForRequests } from './control-socket.ts';

export type Ending = 'stopped' | 'failed' | 'already-running';

const rememberedDeaths = 20;
const lastWordsTime = 3000;

/** The life of the process: bootstraps until `stop`, starting over at each `retry`. */
export async function supervise(system: System, flags: Record<string, string>, stop: AbortSignal): Promise<Ending> {
  let pass = childAbort(stop);
  let isFinished = (): boolean => false;
  const lock = await listenForRequests(persistentPaths.socket, () => isFinished() || pass.abort());
  if (!lock) return 'already-running';

  let { settings } = readSettings(system, flags);
  const settle = (labels?: Record<string, string>) => {
    const resolved = readSettings(system, flags, labels);
    settings = resolved.settings;
    return resolved;
  };
  const log = createLog(persistentPaths.log, () => settings);
  log.info({ uptime: Math.round(performance.now()) }, `bootstrapctl ${packageJson.version} has started.`);
  const journal = new Journal(system.disk, statePaths, stateAtStart(system, log), log);
  // The host stops the container moments after success, and telling the cluster of that must outlive `stop`.
  const lifetime = new AbortController();
  const { readers, writers } = openMachine(system, lifetime.signal);
  const announcer = new Announcer(journal, { ...readers, log, signal: lifetime.signal }, writers);
  isFinished = () => journal.state.succeededAt !== undefined;
  journal.onSave = () => announcer.announce();
  journal.save();
  try {
    for (;;) {
      const { signal } = pass;
      const start = { ...nodePolicy, readers: { ...readers, settings }, writers, log, signal, journal };
      await bootstrap(start, settle).catch((error: unknown) => {
        if (!signal.aborted) recordFailure(journal, log, error);
      });
      if (!signal.aborted) {
        if (isFinished()) return 'stopped';
        if (settings.onFailure === 'exit') return 'failed';
        log.info(`Staying up. See \`${onNode('status')}\`; \`retry\` starts over.`);
        await once(signal, 'abort');
      }
      if (stop.aborted) return 'stopped';
      log.info('Starting over, as asked.');
      pass = childAbort(stop);
      writers.host.forget();
      announcer.startOver();
      journal.update({ steps: [], voterId: undefined, fallback: undefined });
    }
  } finally {
    if (isFinished() && stop.aborted && journal.step(finish.name)?.state !== 'done') {
      journal.updateStep(finish.name, { state: 'done', finishedAt: now() });
    }
    journal.update({ endedAt: now() });
    journal.save();
    const timer = setTimeout(() => lifetime.abort(), lastWordsTime);
    await announcer.close();
    clearTimeout(timer);
    lifetime.abort();
    journal.save();
    lock.close();
  }
}

function stateAtStart({ files, disk }: System, log: Log): State {
  const previous = readState(files, persistentPaths.state);
  if (previous === 'too-new')
    throw new FatalError(diagnose('state-too-new', `${persistentPaths.state} was left as it is.`));
  // The move fails on a read-only disk, which the first step then reports.
  const aside = previous === 'torn' && unlessThrows(() => disk.moveAside(persistentPaths.state));
  if (aside) log.warn(`The state was torn; moved it to ${aside}`);
  if (typeof previous === 'string') return freshState();
  const deaths = [...previous.deaths];
  if (!previous.endedAt) {
    const step = leadingStep(previous)?.name;
    log.warn(`The run that started at ${previous.startedAt} died${step ? ` during ${step}` : ''}.`);
    deaths.push({ startedAt: previous.startedAt, step });
  }
  return {
    ...previous,
    startedAt: now(),
    endedAt: undefined,
    lingerUntil: undefined,
    deaths: deaths.slice(-rememberedDeaths),
  };
}

function recordFailure(journal: Journal<State>, log: Log, error: unknown): void {
  log.error(`failed: ${errorMessage(error)}`);
  if (error instanceof DiagnosedError) return;
  // This is a bug of ours outside any step, and `status` must still say why the run stopped.
  const diagnosis = diagnose('step-failed', errorMessage(error));
  journal.update({ steps: [...journal.state.steps, { name: 'run', state: 'failed', attempts: 1, diagnosis }] });
}
