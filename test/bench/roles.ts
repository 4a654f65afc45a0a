import { fillEtcd, type Lab, type LabOptions, type NodeOptions, withLab } from '../lab/index.ts';
import { rounded, shown, spread } from './figures.ts';
import { type Timing, timeBootstrap } from './timing.ts';

export interface BenchOptions {
  lab: LabOptions;
  pairs: number;
  /** Another executable to time in alternation with our image. */
  baseline?: string;
}

async function compare(name: string, { pairs, baseline }: BenchOptions, time: (image: NodeOptions) => Promise<Timing>) {
  const ours: Timing[] = [];
  const theirs: Timing[] = [];
  for (let pair = 1; pair <= pairs; pair++) {
    ours.push(await time({}));
    if (baseline) theirs.push(await time({ entrypoint: baseline, mayLeak: true }));
    const times = [ours, theirs].flatMap((timings) => timings.at(-1)?.seconds.toFixed(2) ?? []);
    console.log(`  ${name}, pair ${pair} of ${pairs}: ${times.join(' s against ')} s`);
  }
  const of = (pick: (timing: Timing) => number, timings = ours) => spread(timings.map(pick));
  const [seconds, own, peak] = [of((one) => one.seconds), of((one) => one.ownSeconds), of((one) => one.peakMiB)];
  const base = baseline ? of((one) => one.seconds, theirs) : undefined;
  const ratio = base && rounded(seconds.median / base.median);
  console.log(`${name}: ${shown(seconds, 's')}${base ? `; baseline ${shown(base, 's')}; ratio ${ratio}` : ''}`);
  console.log(`  our own time ${shown(own, 's')}; peak memory ${shown(peak, 'MiB', 0)}`);
  for (const step of Object.keys(ours[0]?.steps ?? {})) {
    console.log(
      `  ${step.padEnd(24)}${shown(
        of((one) => one.steps[step] ?? 0),
        's',
      )}`,
    );
  }
  return { ratio, seconds, baseline: base, ownSeconds: own, peakMiB: peak };
}

function joining(lab: Lab, role: 'control-plane' | 'worker') {
  return async (image: NodeOptions) => {
    const node = await lab.addNode({ ...image, role });
    const timing = await timeBootstrap(lab, node);
    await lab.retire(node);
    return timing;
  };
}

export function benchJoin(role: 'control-plane' | 'worker', options: BenchOptions) {
  return withLab('bench', options.lab, async (lab) => {
    await lab.init();
    return compare(`${role}-join`, options, joining(lab, role));
  });
}

export function benchInit(options: BenchOptions) {
  return compare('init', options, (image) =>
    withLab('bench', options.lab, async (lab) => timeBootstrap(lab, await lab.addNode({ ...image, role: 'init' }))),
  );
}

/** Joins into an etcd that holds more and more. */
export function benchSizes(options: BenchOptions) {
  return withLab('bench', options.lab, async (lab) => {
    await lab.init();
    const figures: Record<string, object> = {};
    let held = 0;
    for (const megabytes of [50, 500]) {
      await fillEtcd(lab, megabytes - held);
      held = megabytes;
      const name = `join-${megabytes}-mb`;
      figures[name] = await compare(name, { ...options, baseline: undefined }, joining(lab, 'control-plane'));
    }
    return figures;
  });
}
