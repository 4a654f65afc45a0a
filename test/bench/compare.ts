import type { LabOptions } from '../lab/index.ts';
import { rounded, type Spread, shown, spread } from './figures.ts';
import type { Timing } from './timing.ts';

export interface BenchOptions {
  lab: LabOptions;
  pairs: number;
  /** Another executable to time in alternation with our image. */
  baseline?: string;
  /** Only this many of the pairs run the baseline. By default all do. */
  baselineRuns?: number;
}

export interface OurTiming extends Timing {
  floorSeconds: number;
}

/** One run on a fresh node, of either image. */
export interface Contest {
  ours: () => Promise<OurTiming>;
  baseline: () => Promise<Timing>;
}

export interface Comparison {
  /** Our time over the baseline's. */
  ratio?: number;
  /** Our time over the floor. */
  toFloor: number;
  seconds: Spread;
  baseline?: Spread;
  floor: Spread;
  ownSeconds: Spread;
  peakMiB: Spread;
}

export async function compare(name: string, options: BenchOptions, contest: Contest): Promise<Comparison> {
  const { pairs, baseline, baselineRuns = pairs } = options;
  const ours: OurTiming[] = [];
  const theirs: Timing[] = [];
  for (let pair = 1; pair <= pairs; pair++) {
    const our = await contest.ours();
    const their = baseline && pair <= baselineRuns ? await contest.baseline() : undefined;
    ours.push(our);
    if (their) theirs.push(their);
    const against = their ? ` against ${their.seconds.toFixed(2)} s` : '';
    const floor = `floor ${our.floorSeconds.toFixed(2)} s`;
    console.log(`  ${name}, pair ${pair} of ${pairs}: ${our.seconds.toFixed(2)} s${against}; ${floor}`);
  }
  const comparison = summarise(ours, theirs);
  report(name, comparison, ours);
  return comparison;
}

export function summarise(ours: OurTiming[], theirs: Timing[]): Comparison {
  const seconds = spread(ours.map((one) => one.seconds));
  const floor = spread(ours.map((one) => one.floorSeconds));
  const baseline = theirs.length > 0 ? spread(theirs.map((one) => one.seconds)) : undefined;
  return {
    ratio: baseline && rounded(seconds.median / baseline.median),
    toFloor: rounded(seconds.median / floor.median),
    seconds,
    baseline,
    floor,
    ownSeconds: spread(ours.map((one) => one.ownSeconds)),
    peakMiB: spread(ours.map((one) => one.peakMiB)),
  };
}

function report(name: string, comparison: Comparison, ours: OurTiming[]): void {
  const { ratio, toFloor, seconds, baseline, floor, ownSeconds, peakMiB } = comparison;
  const against = baseline ? `; baseline ${shown(baseline, 's')}; ratio ${ratio}` : '';
  console.log(`${name}: ${shown(seconds, 's')}${against}; floor ${shown(floor, 's')}; toFloor ${toFloor}`);
  console.log(`  our own time ${shown(ownSeconds, 's')}; peak memory ${shown(peakMiB, 'MiB', 0)}`);
  console.log(`  ${'(until the entrypoint)'.padEnd(24)}${shown(spread(ours.map((one) => one.startSeconds)), 's')}`);
  for (const step of Object.keys(ours[0]?.steps ?? {})) {
    const took = spread(ours.map((one) => one.steps[step] ?? 0));
    console.log(`  ${step.padEnd(24)}${shown(took, 's')}`);
  }
}
