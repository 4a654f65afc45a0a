import { catalogue, type DiagnosisId } from '../../../diagnoses/catalogue.ts';
import type { Diagnosis } from '../../../diagnoses/diagnosis.ts';
import { stalledCondition } from '../../../kubernetes/node-reports.ts';
import { type ClusterNode, conditionOf, type NodeEvent } from '../objects.ts';

/** What a run of bootstrapctl last told the cluster about its node. */
export type RunReport = {
  state: 'running' | 'blocked' | 'failed' | 'finished';
  at: number;
  diagnosis?: Diagnosis;
  warnings: Diagnosis[];
};

const eventStates: Record<string, RunReport['state']> = {
  BootstrapBlocked: 'blocked',
  BootstrapFailed: 'failed',
  BootstrapUnblocked: 'running',
  BootstrapSucceeded: 'finished',
};

export function reportInCondition(node: ClusterNode): RunReport | undefined {
  const condition = conditionOf(node, stalledCondition);
  if (!condition) return undefined;
  const { status, reason, message } = condition;
  const at = Date.parse(condition.lastHeartbeatTime ?? '');
  if (status !== 'True') {
    const warnings = message.split('\n').flatMap((line) => fromOneLine(line) ?? []);
    return { state: reason.startsWith('Succeeded') ? 'finished' : 'running', at, warnings };
  }
  const [before = ''] = message.split(/\nRun(?=:| on )/);
  const [seen = '', cure] = before.split('\nCure: ');
  const diagnosis = reported(reason, seen, cure);
  return { state: message.startsWith('failed') ? 'failed' : 'blocked', at, diagnosis, warnings: [] };
}

/** The latest report under each name. A machine that has no Node can report only in this way. */
export function reportsInEvents(events: NodeEvent[]): Map<string, RunReport> {
  const order = ({ lastTimestamp, metadata }: NodeEvent): string => `${lastTimestamp} ${metadata.name}`;
  const reports = new Map<string, RunReport>();
  for (const event of events.toSorted((a, b) => (order(a) < order(b) ? -1 : 1))) {
    const state = eventStates[event.reason];
    if (!state) continue;
    const diagnosis = state === 'blocked' || state === 'failed' ? fromOneLine(event.message) : undefined;
    const at = Date.parse(event.lastTimestamp ?? '');
    reports.set(event.involvedObject.name, { state, at, diagnosis, warnings: [] });
  }
  return reports;
}

function fromOneLine(line: string): Diagnosis | undefined {
  const [, id, seen = '', cure] = /\[([a-z0-9-]+)\] (.*?)(?: Cure: (.*))?$/s.exec(line) ?? [];
  return id ? reported(id, seen, cure) : undefined;
}

/** The node may run another release, whose IDs this one lacks, or whose Events carry no cure. */
function reported(id: string, seen: string, cure: string | undefined): Diagnosis {
  const known = Object.hasOwn(catalogue, id) ? catalogue[id as DiagnosisId].cure : 'See `status` for this node.';
  return { id: id as DiagnosisId, seen, cure: cure ?? known };
}
