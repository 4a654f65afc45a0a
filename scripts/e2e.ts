import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { type LabFlags, labOptionsFrom, withLabFlags } from '../test/lab/flags.ts';
import { KUBE_VERSIONS } from '../test/lab/parts/kubernetes.ts';
import { ensurePrerequisites } from '../test/lab/parts/prerequisites.ts';
import { runScenario, type Scenario } from '../test/lab/scenario.ts';

const FOLDER = join(import.meta.dirname, '../test/e2e');
const MATRIX = ['cluster', 'slow-etcd', 'crash-resume'];

interface Run {
  label: string;
  scenario: Scenario;
  kube?: string;
}

const program = withLabFlags(new Command('e2e'))
  .description('Runs scenarios from test/e2e, each in a lab of its own.')
  .argument('[names...]', 'scenarios to run')
  .option('--core', 'the core set (the default)')
  .option('--all', 'every scenario')
  .option('--matrix', `${MATRIX.join(', ')}, or the named scenarios, on every Kubernetes version`)
  .option('--list', 'only list what would run')
  .option('--jobs <count>', 'how many to run at once', '1')
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();
const flags = program.opts<LabFlags & { all?: boolean; matrix?: boolean; list?: boolean; jobs: string }>();

async function chooseRuns(named: string[]): Promise<Run[]> {
  const known = readdirSync(FOLDER).flatMap((file) => file.match(/^(.+)\.ts$/)?.[1] ?? []);
  const names = named.length > 0 ? named : flags.matrix ? MATRIX : known;
  const unknown = names.filter((name) => !known.includes(name));
  if (unknown.length > 0) program.error(`no scenario named ${unknown.join(', ')}; there are: ${known.join(', ')}`);
  const runs: Run[] = [];
  for (const label of names) runs.push({ label, scenario: (await import(join(FOLDER, `${label}.ts`))).default });
  if (!flags.matrix) return named.length > 0 || flags.all ? runs : runs.filter(({ scenario }) => scenario.core);

  const pinned = runs.find(({ scenario }) => scenario.kube);
  if (pinned) program.error(`${pinned.label} runs only on ${pinned.scenario.kube}, so it cannot be in the matrix`);
  return KUBE_VERSIONS.flatMap((kube) => runs.map((run) => ({ ...run, kube, label: `${run.label}-${kube}` })));
}

async function perform({ label, scenario, kube = flags.kube }: Run): Promise<string> {
  if (scenario.skip) return `SKIP ${label}: ${scenario.skip}`;
  const began = Date.now();
  const seconds = () => `${((Date.now() - began) / 1000).toFixed(1)} s`;
  const log = (line: string) => console.log(`  ${label} ${seconds().padStart(7)}  ${line}`);
  log(scenario.about);
  try {
    await runScenario(label, scenario, { ...labOptionsFrom({ ...flags, kube }), log });
    return `PASS ${label} (${seconds()})`;
  } catch (error) {
    console.log((error as Error).stack);
    return `FAIL ${label} (${seconds()})`;
  }
}

if (!/^[1-9]\d*$/.test(flags.jobs)) program.error(`--jobs takes a number from 1 up, not "${flags.jobs}"`);
if (flags.kube && !KUBE_VERSIONS.includes(flags.kube)) program.error(`--kube takes one of ${KUBE_VERSIONS.join(', ')}`);
const queue = await chooseRuns(program.args);
if (queue.length === 0) program.error('no scenario to run');
if (flags.list) {
  for (const { label, scenario } of queue) console.log(`${label.padEnd(22)} ${scenario.about}`);
  process.exit(0);
}
await ensurePrerequisites().catch((error: Error) => program.error(error.message));

// What a failed scenario left running must not end the others.
let strayErrors = 0;
process.on('unhandledRejection', (error) => {
  strayErrors++;
  console.log('a scenario left an error unhandled:', error);
});

const results: string[] = [];
async function work(): Promise<void> {
  for (let run = queue.shift(); run; run = queue.shift()) {
    const result = await perform(run);
    results.push(result);
    console.log(result);
  }
}
await Promise.all(Array.from({ length: Number(flags.jobs) }, work));

const count = (word: string) => results.filter((result) => result.startsWith(word)).length;
if (results.length > 1) console.log(`\n${results.join('\n')}`);
console.log(`${count('PASS')} passed, ${count('FAIL')} failed${count('SKIP') > 0 ? `, ${count('SKIP')} skipped` : ''}`);
process.exit(count('FAIL') + strayErrors > 0 ? 1 : 0);
