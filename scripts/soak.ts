import { Command } from 'commander';
import { count, type LabFlags, labOptionsFrom, withLabFlags } from '../test/lab/flags.ts';
import { assertJoined, assertVoters, type Lab, memberOf, withLab, witnessed } from '../test/lab/index.ts';
import { faultyJoin } from '../test/soak/faulty-join.ts';
import { planFor } from '../test/soak/plan.ts';

/** A lab keeps every node's logs in memory, so it is replaced now and then. */
const RUNS_IN_A_LAB = 13;

const flags = withLabFlags(new Command('soak'))
  .description('Joins and retires control planes under random mixes of faults.')
  .option('--runs <count>', 'how many joins', count, 50)
  .option('--seed <number>', "the first run's seed; each later run takes the next", count, 1)
  .option('--jobs <count>', 'how many labs to run at once', count, 1)
  .parse()
  .opts<LabFlags & { runs: number; seed: number; jobs: number }>();

const seeds = Array.from({ length: flags.runs }, (_, index) => flags.seed + index);
const passed = new Set<number>();

async function soak(lab: Lab, taken: number[]): Promise<void> {
  let voter = await lab.init();
  for (let seed = taken[0]; seed !== undefined; seed = taken.length < RUNS_IN_A_LAB ? seeds.shift() : undefined) {
    if (!taken.includes(seed)) taken.push(seed);
    const plan = planFor(seed);
    const began = Date.now();
    await witnessed(lab, async (witness) => {
      const nodes = [voter, ...(await faultyJoin(lab, witness, voter, plan))];
      await assertJoined(lab, ...nodes);
      if (plan.replaces) {
        witness.release((await memberOf(lab, voter))?.hexId ?? '');
        voter = nodes[1] ?? voter;
      }
      for (const node of nodes) if (node !== voter) await lab.retire(node);
      await assertVoters(lab, [voter]);
    });
    passed.add(seed);
    const faults = `${[...plan.faults].join(' + ')} (${plan.late ? 'late' : 'early'})`;
    console.log(`PASS seed ${seed}: ${faults}, ${Math.round((Date.now() - began) / 1000)} s`);
  }
}

async function work(): Promise<void> {
  for (let first = seeds.shift(); first !== undefined; first = seeds.shift()) {
    const taken = [first];
    await withLab(`soak-${first}`, labOptionsFrom(flags), (lab) => soak(lab, taken)).catch((error: Error) => {
      // A leak is found only at the lab's end, and then any of its runs may be the cause.
      const unfinished = taken.filter((seed) => !passed.has(seed));
      const failed = unfinished.length > 0 ? unfinished : taken;
      for (const seed of failed) passed.delete(seed);
      console.log(`${error.stack}\nFAIL; logs are in lab-logs/soak-${first}. To repeat it:`);
      console.log(`  make soak RUNS=${failed.length} SEED=${failed[0]}${flags.kube ? ` KUBE=${flags.kube}` : ''}`);
    });
  }
}

await Promise.all(Array.from({ length: flags.jobs }, work));
console.log(`${passed.size} passed, ${flags.runs - passed.size} failed`);
process.exit(passed.size === flags.runs ? 0 : 1);
