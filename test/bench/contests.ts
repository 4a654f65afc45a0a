import { type Lab, type LabNode, type NodeOptions, withLab } from '../lab/index.ts';
import type { BenchOptions, Contest } from './compare.ts';
import { settle, timeLoneApiServer } from './floor.ts';
import { type Timing, timeBootstrap } from './timing.ts';

export type JoinRole = 'control-plane' | 'worker';

/** How the nodes of each image are set up, and what that adds to the floor. */
export interface Setup {
  ours: NodeOptions;
  baseline: NodeOptions;
  downloadSeconds: number;
}

/** A lab with one control plane. */
export interface Cluster {
  lab: Lab;
  first: LabNode;
}

export function imagesPresent({ baseline }: BenchOptions): Setup {
  return { ours: {}, baseline: { entrypoint: baseline, mayLeak: true }, downloadSeconds: 0 };
}

export function withCluster<T>(options: BenchOptions, use: (cluster: Cluster) => Promise<T>): Promise<T> {
  return withLab('bench', options.lab, async (lab) => {
    const first = await lab.init();
    await settle();
    return use({ lab, first });
  });
}

export function joinContest({ lab, first }: Cluster, role: JoinRole, setup: Setup): Contest {
  const join = async (options: NodeOptions): Promise<Timing> => {
    const node = await lab.addNode({ ...options, role });
    const timing = await timeBootstrap(lab, node);
    await lab.retire(node);
    return timing;
  };
  return {
    async ours() {
      const apiServerSeconds = await timeLoneApiServer(lab, first);
      return { ...(await join(setup.ours)), floorSeconds: apiServerSeconds + setup.downloadSeconds };
    },
    baseline: () => join(setup.baseline),
  };
}

/** Each run has a lab of its own, which `setUp` prepares. */
export function initContest(options: BenchOptions, setUp: (lab: Lab) => Setup | Promise<Setup>): Contest {
  return {
    ours: () =>
      withLab('bench', options.lab, async (lab) => {
        const { ours, downloadSeconds } = await setUp(lab);
        const node = await lab.addNode({ ...ours, role: 'init' });
        const timing = await timeBootstrap(lab, node);
        return { ...timing, floorSeconds: (await timeLoneApiServer(lab, node)) + downloadSeconds };
      }),
    baseline: () =>
      withLab('bench', options.lab, async (lab) => {
        const { baseline } = await setUp(lab);
        return timeBootstrap(lab, await lab.addNode({ ...baseline, role: 'init' }));
      }),
  };
}
