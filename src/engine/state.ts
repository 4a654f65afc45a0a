import * as z from 'zod/mini';
import { persistentPaths, sparePaths } from '../bottlerocket/paths.ts';
import type { Action } from '../diagnoses/actions.ts';
import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import { migrate } from '../diagnoses/stored.ts';
import { unlessThrows } from '../system/errors.ts';
import type { FileReader } from '../system/files.ts';

export const stateVersion = 1;

const text = z.optional(z.string());

// IDs are not checked against the catalogue: a later release may have written one that this one lacks.
const diagnosisSchema = z.custom<Diagnosis>((value) => {
  return z.object({ id: z.string(), seen: z.string(), cure: z.string() }).safeParse(value).success;
});

const stepSchema = z.looseObject({
  name: z.string(),
  state: z.enum(['pending', 'running', 'blocked', 'failed', 'done']),
  attempts: z.number(),
  maxAttempts: z.optional(z.number()),
  startedAt: text,
  finishedAt: text,
  waitingFor: text,
  /** The ID of the block that the step has met, even while it is too young to be shown. */
  blockedBy: text,
  deadline: text,
  diagnosis: z.optional(diagnosisSchema),
  /** Why the latest failed attempt failed. */
  lastError: text,
  note: text,
  /** What the step found wrong, and went on in spite of. */
  warnings: z.optional(z.array(diagnosisSchema)),
});

const stateSchema = z.object({
  version: z.literal(stateVersion),
  state: z.enum(['running', 'blocked', 'failed', 'succeeded']),
  diagnosis: z.optional(diagnosisSchema),
  role: text,
  node: z.optional(z.looseObject({ name: z.string(), registered: z.optional(z.boolean()) })),
  /** What the node advertises, as it was when the prerequisites passed. */
  address: text,
  /** A digest of the inputs that kubeadm made the manifests from. */
  preparedFrom: text,
  /** Those inputs have changed since kubeadm made etcd's manifest. */
  hasOutdatedEtcd: z.optional(z.boolean()),
  steps: z.array(stepSchema),
  /** When the latest run started. If it has no `endedAt` and is not alive, it died. */
  startedAt: z.string(),
  endedAt: text,
  deaths: z.array(z.looseObject({ startedAt: z.string(), step: text })),
  /** When we saw that this node was unfinished, and set to work. A node that lacks only its mark has none. */
  begunAt: text,
  succeededAt: text,
  lingerUntil: text,
  fallback: z.optional(z.looseObject({ evidence: z.string(), completedAt: text })),
  /** Our etcd member as last seen. A learner without an ID is one that we were about to add. */
  member: z.optional(
    z.looseObject({
      role: z.enum(['none', 'learner', 'voter']),
      id: text,
      voters: z.optional(z.number()),
      /** How to remove it. An action is checked when its command is made. */
      removal: z.optional(z.custom<Action>()),
    }),
  ),
  /** The latest change of members, while etcd has neither confirmed nor refused it. */
  unanswered: z.optional(z.looseObject({ change: z.string(), at: z.string() })),
  /** Set once our member has served as a voter. If that member is later missing, someone removed it on purpose. */
  voterId: text,
  /** Where to ask for the member list while the API server is down. */
  etcdEndpoints: z.array(z.string()),
  overrides: z.array(z.looseObject({ name: z.string(), value: z.string(), source: z.string() })),
  warnings: z.array(diagnosisSchema),
  /** The causes that `doctor`'s checks found while the run stood still. */
  findings: z.optional(z.array(diagnosisSchema)),
  /** What the console and the cluster have already been told. */
  announced: z.array(z.string()),
  /** What the cluster has yet to hear, perhaps from a later run: the success, and the end of the stall with this ID. */
  owed: z.optional(z.object({ success: z.optional(z.boolean()), endOf: text })),
});

/** History, identity and final success. It never stands in for looking. */
export type State = z.infer<typeof stateSchema>;
/** What a step may record. The rest of the state is the engine's. */
export type Facts = Partial<
  Pick<
    State,
    | 'preparedFrom'
    | 'hasOutdatedEtcd'
    | 'node'
    | 'address'
    | 'begunAt'
    | 'succeededAt'
    | 'fallback'
    | 'member'
    | 'unanswered'
    | 'voterId'
    | 'etcdEndpoints'
  >
>;
export type StepRecord = z.infer<typeof stepSchema>;

/** A run that cannot save its state keeps it in the spare place, which is then the newer. */
export function latestStatePath(files: FileReader): string {
  return files.exists(sparePaths.state) ? sparePaths.state : persistentPaths.state;
}

export function readState(files: FileReader, path: string): State | 'missing' | 'torn' | 'too-new' {
  const content = files.text(path);
  if (content === undefined) return 'missing';
  const json = unlessThrows((): unknown => JSON.parse(content, migrate));
  const version = z.object({ version: z.number() }).safeParse(json).data?.version ?? 0;
  return version > stateVersion ? 'too-new' : (stateSchema.safeParse(json).data ?? 'torn');
}

export function now(): string {
  return new Date().toISOString();
}

export function freshState(): State {
  const lists = { steps: [], deaths: [], etcdEndpoints: [], overrides: [], warnings: [], announced: [] };
  return { version: stateVersion, state: 'running', startedAt: now(), ...lists };
}

export function stepWarnings({ steps }: Pick<State, 'steps'>): Diagnosis[] {
  return steps.flatMap((step) => step.warnings ?? []);
}

/** The step whose state and diagnosis stand for the whole run's. */
export function leadingStep({ steps }: Pick<State, 'steps'>): StepRecord | undefined {
  const inState = (wanted: StepRecord['state']) => steps.filter(({ state }) => state === wanted);
  const running = inState('running');
  // A failed step leads only once the clean-up after it has ended.
  return inState('blocked')[0] ?? running.find((step) => step.diagnosis) ?? running[0] ?? inState('failed')[0];
}
