import assert from 'node:assert/strict';
import type { Command } from '../../src/diagnoses/commands.ts';
import type { Shell } from '../../src/diagnoses/shell.ts';
import { diagnosed } from './judge.ts';
import type { Lab } from './lab.ts';
import { LAB_FOLDER } from './machine/sandbox.ts';
import type { LabNode, ProductState } from './node.ts';
import { KUBECONFIG } from './site.ts';
import { until } from './until.ts';

export type Cure = { id: string; seen: string; cure: string; command?: string; runsOn?: Shell; first?: Command };

/** All that a command may need in each place. Bottlerocket's host has these programs, and no etcdctl or kubeadm. */
export const PROGRAMS: Record<Shell, string[]> = {
  workstation: ['kubectl', 'tr', 'head'],
  'admin-container': ['apiclient'],
  host: ['cat', 'df', 'ip', 'journalctl', 'systemctl'],
  'etcd-host': ['ctr', 'grep'],
};

/** Types the command as it is printed, into a shell that has only the programs of its place. Returns its output. */
export async function typeCommand(
  lab: Lab,
  { command, runsOn }: Partial<Command>,
  node?: LabNode,
  input?: string,
): Promise<string> {
  assert.ok(command && runsOn, 'the cure has a command, and says where it runs');
  const links = PROGRAMS[runsOn].map((program) => `ln -sf "$(command -v ${program})" "$bin"`);
  const script = ['bin=$(mktemp -d)', 'cd "$bin"', ...links, 'PATH=$bin', command].join('\n');
  if (runsOn === 'workstation') {
    const variables = [`KUBECONFIG=${KUBECONFIG}`, `TMPDIR=${LAB_FOLDER}`, `PATH=${lab.release.folder}:/usr/bin:/bin`];
    return (await lab.site.sandbox.run(['env', ...variables, 'bash', '-c', script], { input })).stdout;
  }
  assert.ok(node, `a command for ${runsOn} needs a node`);
  return (await node.exec(['bash', '-c', script], { input })).stdout;
}

/** What `doctor` reports as problems. */
export async function problemsOf(node: LabNode): Promise<Cure[]> {
  const { stdout } = await node.bootstrapctl(['doctor', '--json', '--timeout', '20s']);
  const { checks }: { checks: { diagnosis?: Cure }[] } = JSON.parse(stdout);
  return checks.flatMap(({ diagnosis }) => diagnosis ?? []);
}

/** Waits until `doctor` names the problem, with evidence that matches. */
export function foundByDoctor(node: LabNode, id: string, seen = /./): Promise<Cure> {
  const find = async () => {
    const problems = await problemsOf(node);
    const problem = problems.find((other) => other.id === id && seen.test(other.seen));
    if (!problem) throw new Error(`it finds ${JSON.stringify(problems)}`);
    return problem;
  };
  return until(`doctor finds ${id} on ${node.name}`, find, 45_000, 1000);
}

/** Waits until the run and `doctor` both name the problem, with evidence that matches. Returns the run's diagnosis. */
export async function toldByBoth(
  lab: Lab,
  node: LabNode,
  id: string,
  seen: RegExp,
  state?: ProductState['state'],
): Promise<Cure> {
  const matches = async () => {
    const diagnosis = await diagnosed(node, id, state);
    assert.match(diagnosis.seen, seen);
    return diagnosis;
  };
  const diagnosis = await until(`${node.name} says ${seen}`, matches, 60_000, 500);
  lab.log(`${node.name}: [${id}] ${diagnosis.seen}`);
  await foundByDoctor(node, id, seen);
  return diagnosis;
}

/** Starts the container of a finished node, so that it takes commands. */
export async function wake(node: LabNode): Promise<void> {
  await node.enable();
  await until(`${node.name} lingers`, async () =>
    /disables\s+itself/.test((await node.bootstrapctl(['status'])).stdout),
  );
}

/** The node has succeeded with just this warning, which its status, its console and an Event carry. */
export async function assertWarned(lab: Lab, node: LabNode, id: string): Promise<Cure> {
  await wake(node);
  const { state, warnings } = await node.status();
  assert.deepEqual([state, ...warnings.map((warning) => warning.id)], ['succeeded', id]);
  assert.ok(node.console().includes(`warning: [${id}]`), node.console());
  const events = await lab.kubectl(
    'get',
    'events',
    `--field-selector=reason=BootstrapWarning,involvedObject.name=${node.name}`,
  );
  assert.ok(events.includes(id), events);
  const [warning] = warnings as Cure[];
  assert.ok(warning);
  lab.log(`${node.name}: [${id}] ${warning.seen}`);
  return warning;
}

/** The last step has found nothing. */
export function assertNoWarning(lab: Lab, node: LabNode): void {
  const { state, warnings = [], note, startedAt = '', finishedAt = '' } = node.step('final-checks') ?? {};
  assert.deepEqual([state, warnings], ['done', []]);
  lab.log(`final-checks took ${Date.parse(finishedAt) - Date.parse(startedAt)} ms on ${node.name} ${note ?? ''}`);
}
