import { createInterface } from 'node:readline/promises';
import { writePrompt } from '../redaction/exit.ts';
import { defaultTimeout, diagnosisOf, visit } from '../workstation/cluster/access/cluster.ts';
import { lookAtNodes } from '../workstation/cluster/nodes/look.ts';
import type { ClusterNode } from '../workstation/cluster/objects.ts';
import { findReachableNode } from '../workstation/cluster/remote/find-node.ts';
import { assertImageName } from '../workstation/cluster/remote/image.ts';
import { assertAdmitted } from '../workstation/cluster/remote/node-pod.ts';
import { type Rescue, rescueNode, rescuePod } from '../workstation/cluster/remote/rescue.ts';
import { needsSsh, rescueByHand, sshRoute } from '../workstation/cluster/remote/ssh-route.ts';
import { complain, exitCodes, print, printAside, printJson, wrap } from './output.ts';
import { type RemoteOptions, sessionOf } from './remote-session.ts';
import { describeEnding, describePlan, narrateRun } from './rescue-text.ts';
import { onWorkstation, reportProblem, type Workstation } from './workstation.ts';

type Options = RemoteOptions & { image: string; yes?: boolean; dryRun?: boolean; timeout?: number };

const defaultFollowTime = 20 * 60_000;

export async function rescue(name: string, options: Options): Promise<number> {
  if (!options.yes && !options.dryRun && !process.stdin.isTTY) {
    complain('rescue asks before it changes the node, and there is no terminal to ask on. Give --yes or --dry-run.');
    return exitCodes.usage;
  }
  return onWorkstation(options, async (workstation) => {
    const known: { node?: ClusterNode } = {};
    try {
      return await planAndRescue(workstation, name, options, known);
    } catch (error) {
      const problem = diagnosisOf(error);
      if (workstation.signal.aborted || !needsSsh(problem)) throw error;
      workstation.progress('');
      return reportProblem(options, problem, sshRoute(known.node, rescueByHand(options.image)));
    }
  });
}

/** Leaves the Node in `known` as soon as it has been read, so that a failure can name its address. */
async function planAndRescue(
  workstation: Workstation,
  name: string,
  options: Options,
  known: { node?: ClusterNode },
): Promise<number> {
  const { target, signal, progress } = workstation;
  const { image, json, yes, dryRun, timeout = defaultFollowTime } = options;
  // With --json, standard output holds only the result.
  const say = (lines: string[]): void => {
    progress('');
    if (json) printAside(lines);
    else print(lines);
  };

  progress(`looking at ${name}`);
  const look = await visit(target, { signal, timeout: 2 * defaultTimeout }, lookAtNodes);
  known.node = look.sight.nodes.find(({ metadata }) => metadata.name === name);
  const node = findReachableNode(look.sight.nodes, name, target.name);
  assertImageName(image, node);
  const found = look.rows.find((row) => row.name === name);
  const plan: Rescue = {
    ...sessionOf(workstation, options),
    node,
    image,
    timeout,
    tell: (news) => say(wrap('', news)),
    onStatus: narrateRun(say, progress, options),
  };
  await assertAdmitted(target.kubectl, rescuePod(plan));
  if (found) say(describePlan(found, target, image));

  const result = { cluster: target.name, node: name, image, found };
  if (dryRun || !(yes || (await confirm(`Rescue ${name}?`, signal)))) {
    say([dryRun ? 'The cluster would admit the pod. Nothing was changed.' : 'Nothing was changed.']);
    if (json) printJson({ ok: Boolean(dryRun), outcome: dryRun ? 'dry-run' : 'declined', ...result });
    return dryRun ? exitCodes.fine : exitCodes.problem;
  }
  const ending = await rescueNode(plan);
  const ok = ending.outcome === 'succeeded' || ending.outcome === 'already-finished';
  say(describeEnding(name, ending, options));
  if (json) printJson({ ok, ...result, ...ending });
  return ok ? exitCodes.fine : exitCodes.problem;
}

async function confirm(question: string, signal: AbortSignal): Promise<boolean> {
  // The terminal keeps its own line editing, and so Ctrl-C stays a signal.
  const reader = createInterface({ input: process.stdin, terminal: false, signal });
  writePrompt(process.stderr, `${question} [y/N] `);
  for await (const answer of reader) return /^y(?:es)?$/i.test(answer.trim());
  return false;
}
