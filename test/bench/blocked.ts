import { setTimeout as sleep } from 'node:timers/promises';
import {
  addDeadLearner,
  diagnosed,
  entrypointOf,
  type Lab,
  type LabNode,
  type LabOptions,
  unblock,
  withLab,
} from '../lab/index.ts';
import { memoryMiB } from './timing.ts';

type Cure = () => unknown;

/** By the diagnosis that each gives. The learner is last, since the others would wait for it. */
const FAULTS: Record<string, (lab: Lab, node: LabNode) => Promise<Cure>> = {
  'endpoint-unreachable': (lab, node) => node.faults.cut({ peer: lab.endpoint }),
  'etcd-unreachable': (_, node) => node.faults.cut({ port: 2379 }),
  async 'settings-api-unavailable'(_, node) {
    node.faults.settingsApi('refuse');
    return () => node.faults.settingsApi('normal');
  },
  async 'foreign-learner'(lab) {
    const hexId = await addDeadLearner(lab, lab.address(99));
    return () => lab.etcdctl('member', 'remove', hexId);
  },
};

/** Keeps a node blocked by each fault, samples its memory, and then times how soon it notices the cure. */
export function benchBlocked(options: LabOptions, minutes: number) {
  // The controller would remove the learner that is meant to be in the way.
  return withLab('bench', { ...options, controller: 'off', standInHost: true }, async (lab) => {
    await lab.init();
    const stuck = [];
    for (const [id, inject] of Object.entries(FAULTS)) {
      const node = await lab.addNode();
      const cure = await inject(lab, node);
      await diagnosed(await node.start(), id);
      stuck.push({ id, node, cure, pid: (await entrypointOf(node)).pid, residentMiB: [] as number[] });
    }
    for (let minute = 1; minute <= minutes; minute++) {
      await sleep(60_000);
      for (const { pid, residentMiB } of stuck) residentMiB.push(Math.round(memoryMiB(pid, 'VmRSS')));
      console.log(`  minute ${minute}: ${stuck.map(({ residentMiB }) => residentMiB.at(-1)).join(', ')} MiB resident`);
    }
    const figures: Record<string, object> = {};
    for (const { id, node, cure, pid, residentMiB } of stuck) {
      const peakMiB = Math.round(memoryMiB(pid, 'VmHWM'));
      const noticedMs = await unblock(lab, node, cure);
      console.log(`${id}: peak ${peakMiB} MiB; noticed the cure after ${noticedMs} ms`);
      figures[id] = { peakMiB, residentMiB, noticedMs };
    }
    return figures;
  });
}
