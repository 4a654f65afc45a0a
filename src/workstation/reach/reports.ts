import * as z from 'zod';
import { objectName } from '../../diagnoses/actions.ts';
import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import { reportedDiagnosis } from '../../diagnoses/reported.ts';
import { type ReportData, reportAnnotation, stalledCondition } from '../../kubernetes/node-reports.ts';
import { unlessThrows } from '../../system/errors.ts';
import { type ClusterNode, conditionOf, type NodeEvent } from './objects.ts';

/** What a run of bootstrapctl last told the cluster about its node. It never proposes a change of etcd's members. */
export type RunReport = {
  state: 'running' | 'blocked' | 'failed' | 'finished';
  at: number;
  diagnosis?: Diagnosis;
  warnings: Diagnosis[];
};

const eventStates = new Map<string, RunReport['state']>([
  ['BootstrapBlocked', 'blocked'],
  ['BootstrapFailed', 'failed'],
  ['BootstrapUnblocked', 'running'],
  ['BootstrapSucceeded', 'finished'],
]);

const dataSchema = z.object({ state: z.string(), diagnoses: z.array(z.record(z.string(), z.unknown())) });

export function reportInCondition(node: ClusterNode): RunReport | undefined {
  const condition = conditionOf(node, stalledCondition);
  if (!condition) return undefined;
  const { status, reason, message } = condition;
  const at = Date.parse(condition.lastHeartbeatTime ?? '');
  const { name, annotations } = node.metadata;
  const data = dataIn(annotations, name);
  if (status === 'True') {
    // The data may be older than the condition, so it counts only if it is about the same cause.
    const diagnosis = data?.diagnoses.find(({ id }) => id === reason);
    const state = diagnosis && data?.state === 'failed' ? 'failed' : 'blocked';
    return { state, at, diagnosis: diagnosis ?? reportedDiagnosis({ id: reason, seen: message }), warnings: [] };
  }
  if (reason === 'SucceededWithWarnings') {
    const warnings = data?.state === 'succeeded' ? data.diagnoses : [reportedDiagnosis({ seen: message })];
    return { state: 'finished', at, warnings };
  }
  return { state: reason === 'Succeeded' ? 'finished' : 'running', at, warnings: [] };
}

/** The latest report under each name. A machine that has no Node can report only in this way. */
export function reportsInEvents(events: NodeEvent[]): Map<string, RunReport> {
  const order = ({ lastTimestamp, metadata }: NodeEvent): string => `${lastTimestamp} ${metadata.name}`;
  const reports = new Map<string, RunReport>();
  for (const event of events.toSorted((a, b) => (order(a) < order(b) ? -1 : 1))) {
    const state = eventStates.get(event.reason);
    // The API server does not check this name. No machine has one that a Node could not have.
    const name = objectName.safeParse(event.involvedObject.name).data;
    if (!state || !name) continue;
    const isStalled = state === 'blocked' || state === 'failed';
    const diagnosis = dataIn(event.metadata.annotations)?.diagnoses[0] ?? reportedDiagnosis({ seen: event.message });
    const at = Date.parse(event.lastTimestamp ?? '');
    reports.set(name, { state, at, diagnosis: isStalled ? diagnosis : undefined, warnings: [] });
  }
  return reports;
}

function dataIn(annotations: Record<string, string> = {}, author?: string): ReportData | undefined {
  const data = unlessThrows(() => dataSchema.parse(JSON.parse(annotations[reportAnnotation] ?? '')));
  return data && { ...data, diagnoses: data.diagnoses.map((diagnosis) => reportedDiagnosis(diagnosis, author)) };
}
