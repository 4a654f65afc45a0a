import { fillEtcd } from '../lab/index.ts';
import { type BenchOptions, type Comparison, compare } from './compare.ts';
import { imagesPresent, initContest, type JoinRole, joinContest, withCluster } from './contests.ts';

export function benchJoin(role: JoinRole, options: BenchOptions): Promise<Comparison> {
  return withCluster(options, (cluster) =>
    compare(`${role}-join`, options, joinContest(cluster, role, imagesPresent(options))),
  );
}

export function benchInit(options: BenchOptions): Promise<Comparison> {
  const contest = initContest(options, () => imagesPresent(options));
  return compare('init', options, contest);
}

/** Joins into an etcd that holds more and more. */
export function benchSizes(options: BenchOptions): Promise<Record<string, Comparison>> {
  return withCluster(options, async (cluster) => {
    const contest = joinContest(cluster, 'control-plane', imagesPresent(options));
    const figures: Record<string, Comparison> = {};
    let held = 0;
    for (const megabytes of [50, 500]) {
      await fillEtcd(cluster.lab, megabytes - held);
      held = megabytes;
      const name = `join-${megabytes}-mb`;
      figures[name] = await compare(name, { ...options, baseline: undefined }, contest);
    }
    return figures;
  });
}
