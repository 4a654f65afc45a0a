// A node can write anything into its reports, so nothing in one is taken for advice of ours.

import { isMapping } from '../system/mapping.ts';
import { type CureAction, checkAction, simpleKinds } from './actions.ts';
import { type CatalogueEntry, catalogue, type DiagnosisId } from './catalogue/index.ts';
import type { Diagnosis } from './diagnosis.ts';
import { migrate } from './stored.ts';

/** Any kubelet can post an Event about any node, so an Event may pick only among these, which change nothing. */
const readingKinds: CureAction['kind'][] = [
  ...simpleKinds.filter((kind) => kind.startsWith('show-')),
  'show-setting',
  'make-support-bundle',
];

/** These change only the node that asks for them, and nothing that it could not change by itself. */
const ownKinds: CureAction['kind'][] = [
  'retry',
  'make-own-token',
  'restart-kubelet',
  'leave-standalone-mode',
  'make-superpowered',
  'enable-static-pods',
  'use-api-server',
  'uncordon-node',
];

const unknownCure = 'The report names no diagnosis that this release knows. See `status` on the node.';
const withheldNote =
  'Its command is not taken from this report. `bootstrapctl preflight` looks at the cluster afresh, and `status` in a shell on the node prints the command.';

/**
 * What a node reports, with the cure that this release has for its ID. The node's own words become a quotation.
 * `author` is the node's name, if nobody else could have written the report.
 */
export function reportedDiagnosis(report: Record<string, unknown>, author?: string): Diagnosis {
  const text = (key: string): string | undefined => (typeof report[key] === 'string' ? report[key] : undefined);
  const id = /^[a-z\d-]{1,63}$/.exec(text('id') ?? '')?.[0] ?? 'unknown';
  const entry: CatalogueEntry | undefined = Object.hasOwn(catalogue, id) ? catalogue[id as DiagnosisId] : undefined;
  const cure = entry?.cure ?? unknownCure;
  const advice = text('cure') && text('cure') !== cure && `It advises: ${text('cure')}`;
  const action = harmlessAction(report.action, author);
  return {
    id: id as DiagnosisId,
    seen: [text('place') && `In ${text('place')}:`, text('seen'), advice].filter(Boolean).join('\n'),
    excerpt: text('excerpt'),
    cure: report.action && !action ? `${cure} ${withheldNote}` : cure,
    action,
    reported: true,
  };
}

function harmlessAction(proposed: unknown, author: string | undefined): CureAction | undefined {
  const action = checkAction(proposed);
  if (!action || readingKinds.includes(action.kind)) return action;
  const isAboutAuthor = author !== undefined && (!('node' in action) || action.node === author);
  return isAboutAuthor && ownKinds.includes(action.kind) ? action : undefined;
}

/** Parses what a command on the node printed. Every diagnosis in it becomes a reported one, and no other action stays. */
export function parseNodeOutput(json: string, node: string): unknown {
  return JSON.parse(json, (key, given: unknown) => {
    const value = migrate(key, given);
    if (!isMapping(value)) return value;
    if ('seen' in value || 'cure' in value) return reportedDiagnosis(value, node);
    const { action, removal, command, runsOn, first, removeCommand, ...rest } = value;
    return rest;
  });
}
