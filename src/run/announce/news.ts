import { commandsOf } from '../../diagnoses/commands.ts';
import { type Diagnosis, isSymptom, oneLine } from '../../diagnoses/diagnosis.ts';
import { shells } from '../../diagnoses/shell.ts';
import { leadingStep, type State, stepWarnings } from '../../engine/state.ts';
import type { Condition, NodeEvent } from '../../kubernetes/node-reports.ts';
import { redact } from '../../system/redact.ts';

/** An Event, with the shorter `line` that the console gets. */
export type News = NodeEvent & { line: string };

/** Evidence ends with the cause, so a long line loses its middle. */
const kept = { start: 600, end: 300 };

export const succeeded = news('succeeded', 'BootstrapSucceeded', 'succeeded: This node is bootstrapped.', {
  type: 'Normal',
});

export function unblocked(id: string): News {
  return news(`unblocked ${id}`, 'BootstrapUnblocked', `unblocked: [${id}] The run goes on.`, { type: 'Normal' });
}

/** Why the run is blocked or has failed, if it is or has. */
export function stallOf({ state, diagnosis }: State): Diagnosis | undefined {
  return state === 'blocked' || state === 'failed' ? diagnosis : undefined;
}

/** Whatever is wrong now. */
export function troublesOf(state: State): News[] {
  const about = (word: string, reason: string, diagnosis: Diagnosis): News =>
    news(`${word} ${diagnosis.id}`, reason, `${word}: ${oneLine(diagnosis)}`, { cure: diagnosis.cure });
  const troubles = stepWarnings(state).map((warning) => about('warning', 'BootstrapWarning', warning));
  troubles.push(...causesOfDelay(state).map((cause) => about('found', 'BootstrapFinding', cause)));
  if (state.fallback) {
    const evidence = state.fallback.evidence.replace(/\s*\n\s*/g, ' | ');
    troubles.push(
      news('fallback', 'BootstrapFallback', `fallback: finishing the join with --skip-phases. ${evidence}`),
    );
  }
  const stall = stallOf(state);
  if (stall)
    troubles.push(about(state.state, state.state === 'blocked' ? 'BootstrapBlocked' : 'BootstrapFailed', stall));
  return troubles;
}

/** The causes that a run knows once it has stood still, other than the one that blocks it. */
function causesOfDelay({ state, diagnosis, findings }: State): Diagnosis[] {
  if (!findings || state === 'succeeded') return [];
  const explainsWait = state === 'running' && diagnosis && !isSymptom(diagnosis);
  return explainsWait ? [diagnosis, ...findings] : findings;
}

export function conditionOf(state: State): Condition {
  const stall = stallOf(state);
  if (stall) {
    const cause = `${state.state} at ${leadingStep(state)?.name}: ${stall.seen}`;
    const commands = commandsOf(stall.action).map(({ runsOn, command }) => `Run on ${shells[runsOn]}: ${command}`);
    const lines = [cause, `Cure: ${stall.cure}`, ...commands];
    return { status: 'True', reason: stall.id, message: redact(lines.join('\n')) };
  }
  if (!state.succeededAt) return { status: 'False', reason: 'Running', message: 'This node is being bootstrapped.' };
  const warnings = stepWarnings(state).map((warning) => `${oneLine(warning)} Cure: ${warning.cure}`);
  if (warnings.length === 0) return { status: 'False', reason: 'Succeeded', message: 'This node is bootstrapped.' };
  return { status: 'False', reason: 'SucceededWithWarnings', message: redact(warnings.join('\n')) };
}

function news(key: string, reason: string, text: string, more: { type?: News['type']; cure?: string } = {}): News {
  const { type = 'Warning', cure } = more;
  const whole = redact(text);
  const isLong = whole.length > kept.start + kept.end;
  const line = isLong ? `${whole.slice(0, kept.start)} … ${whole.slice(-kept.end)}` : whole;
  return { key, type, reason, line, message: cure ? `${line} Cure: ${redact(cure)}` : line };
}
