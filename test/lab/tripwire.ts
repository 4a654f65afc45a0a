import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { endsAStep, LOG, type LogLine, readLogLines, runsIn, stepsUnderWay } from './product-log.ts';

// Node loads this into the entrypoint before the product, and it sends SIGKILL to its own process. A signal from outside
// would miss a step that is over in a millisecond.

/** Set by `killDuringEachStep` when it bundles this file: patterns of log messages, each worth a kill of its own. */
declare const MOMENTS: string[];

/** A step gets this long to start on its work. One that is quicker is killed just before it logs that it is done. */
const HEAD_START_MS = 40;

const earlier = readLogLines(`/.bottlerocket/host-containers/current/${LOG}`);
const hit = new Set(runsIn(earlier).flatMap(stepsUnderWay));
const moments = MOMENTS.map((source) => new RegExp(source)).filter(
  (pattern) => !earlier.some(({ msg }) => pattern.test(msg)),
);

const die = (): boolean => process.kill(process.pid, 'SIGKILL');
const { appendFileSync } = fs;

fs.appendFileSync = (file, data, options) => {
  if (!String(file).endsWith(LOG)) return appendFileSync(file, data, options);
  const line: LogLine = JSON.parse(String(data));
  const isDue = line.step !== undefined && !hit.has(line.step);
  if (isDue && endsAStep(line)) die();
  appendFileSync(file, data, options);
  if (moments.some((pattern) => pattern.test(line.msg))) die();
  if (!isDue || line.msg !== 'started') return;
  // `finish` disables the container, and the host would then not start it again.
  if (line.step === 'finish') die();
  else setTimeout(die, HEAD_START_MS);
};
syncBuiltinESMExports();
// The programs that the product starts are left alone.
delete process.env.NODE_OPTIONS;
