import { createInterface } from 'node:readline/promises';
import { writePrompt } from '../../../redaction/exit.ts';
import { dueSteps, type Operator, type Plan, type Result } from '../../../workstation/operations/runner/operate.ts';
import { complain, describeDiagnosis, exitCodes, printAside, printJson, wrap } from '../../output.ts';
import type { Narrator } from '../machine/narrator.ts';

export type ConsentOptions = { yes?: boolean; dryRun?: boolean; json?: boolean };

/** Says so, if the command would have to ask and has no terminal. */
export function cannotAsk(command: string, { yes, dryRun }: ConsentOptions): boolean {
  if (yes || dryRun || process.stdin.isTTY) return false;
  complain(`${command} asks before it changes anything, and there is no terminal to ask on. Give --yes or --dry-run.`);
  return true;
}

export function operatorOf<Own extends Plan>(
  narrator: Narrator,
  signal: AbortSignal,
  question: string,
  { yes, dryRun }: ConsentOptions,
): Operator<Own> {
  const consent = yes ? 'given' : 'ask';
  return {
    signal,
    consent: dryRun ? 'dry-run' : consent,
    show(plan) {
      narrator.progress('');
      narrator.say(describePlan(plan));
    },
    confirm: () => confirm(question, signal),
    onStep: ({ name, says }) => narrator.say(wrap(`${name}: `, says)),
    progress: narrator.progress,
    warn: (message) => narrator.say(wrap('Warning: ', message)),
  };
}

function describePlan(plan: Plan): string[] {
  const steps = dueSteps(plan).flatMap(({ name, says }, index) => [
    ...(name === plan.pointOfNoReturn
      ? wrap('     ', `-- The point of no return.${index > 0 ? ' A failure before it puts everything back.' : ''} --`)
      : []),
    ...wrap(`${String(index + 1).padStart(3)}. `, says),
  ]);
  return [
    ...plan.saw.flatMap((sentence) => wrap('', sentence)),
    ...(steps.length > 0 ? ['', 'The plan:', ...steps] : []),
    '',
  ];
}

async function confirm(question: string, signal: AbortSignal): Promise<boolean> {
  // The terminal keeps its own line editing, and so Ctrl-C stays a signal.
  const reader = createInterface({ input: process.stdin, terminal: false, signal });
  writePrompt(process.stderr, `${question} [y/N] `);
  for await (const answer of reader) return /^y(?:es)?$/i.test(answer.trim());
  return false;
}

const endings: Record<Result['outcome'], string> = {
  succeeded: 'Done.',
  'nothing-to-do': 'There is nothing to do.',
  'dry-run': 'Nothing was changed.',
  declined: 'Nothing was changed.',
  undone: 'Everything was put back.',
  unfinished: 'The operation is not finished. The same command goes on with it, from any workstation.',
};

/** What one operation adds to its ending. `ok` is by default whether it did what was asked. `text` replaces all words. */
type Ending = { ok?: boolean; lines?: string[]; json?: object; text?: string[] };

export function report(
  { plan, outcome, problem, steps }: Result,
  narrator: Narrator,
  { json }: ConsentOptions,
  ending: Ending,
): number {
  const { ok = ['succeeded', 'nothing-to-do', 'dry-run'].includes(outcome), lines = [] } = ending;
  narrator.progress('');
  if (problem && !json) printAside(['', ...describeDiagnosis(problem), '']);
  narrator.say(
    ending.text ?? [endings[outcome], ...lines].flatMap((line) => (line.startsWith('  ') ? line : wrap('', line))),
  );
  const planned = plan.steps.map(({ name, says }) => ({ name, says }));
  const ran = steps.map(({ name, state, startedAt, finishedAt }) => ({ name, state, startedAt, finishedAt }));
  if (json)
    printJson({
      ok,
      outcome,
      problem,
      saw: plan.saw,
      plan: planned,
      pointOfNoReturn: plan.pointOfNoReturn,
      steps: ran,
      ...ending.json,
    });
  return ok ? exitCodes.fine : exitCodes.problem;
}
