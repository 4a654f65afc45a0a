import { DiagnosedError, diagnose } from '../../../diagnoses/diagnosis.ts';
import { etcdPod } from '../../../etcd/client/pod.ts';
import type { SshAccess } from '../../reach/ssh/connect.ts';
import type { Target } from '../../reach/target.ts';
import type { ManagedBy } from '../controllers/managed-by.ts';
import { pausedIn, pauseOwnControllers, planPause, resumeControllers } from '../controllers/steps.ts';
import { describeEntry, type Entry, findOpenEntry, Ledger, newEntry } from '../runner/ledger.ts';
import { lockAll } from '../runner/lock.ts';
import type { Operation, Plan } from '../runner/operate.ts';
import type { Step } from '../runner/step.ts';
import { assertAllAccounted, type Claims, findGone, isAmong } from '../site/gone.ts';
import type { Host } from '../site/host.ts';
import { hasEtcd, type SiteMachine } from '../site/machine.ts';
import { type Candidate, nameOf, type Site, withSite } from '../site/site.ts';
import { findSubject } from '../site/subject.ts';
import { controlPlanePods, type Facts, factsSchema } from './facts.ts';
import { awaitControlPlanePods, awaitNodes, deleteGoneNodes, registerNodes } from './nodes.ts';
import { namesOf, Rebuild } from './rebuild.ts';
import { nextRevision } from './stage.ts';
import { replaceData, resumeJoins, startControlPlane, startEtcd } from './steps.ts';
import { undoSteps } from './undo.ts';

export type Request = Claims & {
  target: Target;
  /** A cluster that `target` manages. */
  cluster?: string;
  access: SshAccess;
  /** Addresses of machines, for when none is remembered. */
  machines: string[];
  pause: boolean;
  undo: boolean;
  /** For each of the waits: for etcd, for the API and for the Nodes. */
  timeout: number;
};

export type RebuildPlan = Plan & { rebuild: Rebuild };

export type Findings = Partial<Pick<Facts, 'staleNodes' | 'unknownWorkers' | 'unknownControlPlanes'>> & {
  saw: string[];
};

/** What a restore and a recovery do differently. */
export type Source = {
  operation: 'restore' | 'recover';
  /** The snapshot's SHA-256, if it is given beforehand. */
  snapshot?: string;
  candidates?: Candidate[];
  /** Whether a machine is to be a member even if neither a list nor its own data shows that it was one. */
  takesEmpty: boolean;
  /** Refuses by throwing. It is asked only before a new operation. */
  examine(site: Site): Promise<Findings>;
  /** The steps that stop the cluster and make the new data. */
  prepare(rebuild: Rebuild): Promise<{ steps: Step[]; managedBy: ManagedBy }>;
};

export function rebuilding(request: Request, source: Source): Operation<RebuildPlan> {
  const { target, cluster, access, gone } = request;
  return async (use) => {
    const subject = await findSubject(target, cluster, access.signal);
    const candidates = [
      ...request.machines.map((address) => ({ address })),
      ...(subject.isCurrent ? [] : (source.candidates ?? [])),
      // A worker that is named as gone must not answer either.
      ...subject.machines.filter((one) => isAmong(gone, one)).map((one) => ({ ...one, role: undefined })),
    ];
    const inJournal = async (hosts: Host[]): Promise<Candidate[]> => {
      const facts = factsSchema.safeParse((await findOpenEntry(hosts, access.signal))?.facts).data;
      return facts ? [...facts.machines, ...facts.gone].map(({ name, address }) => ({ name, address })) : [];
    };
    const options = { access, candidates, namedBy: inJournal, isQuiet: (one: Candidate) => isAmong(gone, one) };
    return withSite(subject, options, async (site) => use(await plan(site, request, source)));
  };
}

async function plan(site: Site, request: Request, source: Source): Promise<RebuildPlan> {
  const { timeout } = request;
  const { rebuild, saw } = await beginOrResume(site, request, source);
  const undo = undoSteps(rebuild, timeout);
  const common = { rebuild, saw, progress: rebuild.ledger, undo, pointOfNoReturn: 'start-control-plane' };
  if (rebuild.ledger.phase === 'undoing') return { ...common, steps: undo };

  const prepared = await source.prepare(rebuild);
  const pauseOthers = request.pause && (await planPause(rebuild, async () => prepared.managedBy));
  const pausesOwn = request.pause && !pauseOthers && prepared.managedBy === 'itself';
  const steps = [
    pauseOthers || [],
    prepared.steps,
    replaceData(rebuild),
    startEtcd(rebuild, timeout),
    startControlPlane(rebuild, timeout),
    pausesOwn ? pauseOwnControllers(rebuild) : [],
    deleteGoneNodes(rebuild),
    registerNodes(rebuild),
    awaitNodes(rebuild, timeout),
    awaitControlPlanePods(rebuild, timeout),
    resumeJoins(rebuild),
    pauseOthers || pausesOwn || rebuild.facts.paused.length > 0 ? resumeControllers(rebuild) : [],
  ].flat();
  rebuild.ledger.entry.plan = steps.map(({ says }) => says);
  return { ...common, saw: [...saw, ...describeMachines(rebuild)], steps };
}

async function beginOrResume(
  site: Site,
  request: Request,
  source: Source,
): Promise<{ rebuild: Rebuild; saw: string[] }> {
  const { access, undo } = request;
  const hosts = site.machines.map(({ host }) => host);
  await lockAll(hosts, source.operation, access.signal);
  const open = await findOpenEntry(hosts, access.signal);
  const earlier = factsSchema.safeParse(open?.facts).data;
  const gone = await allGone(site, request, earlier?.gone ?? [], open?.phase);
  const rebuildOf = (entry: Entry, known: object): Rebuild => {
    const facts = factsSchema.parse({ ...known, gone });
    return new Rebuild(site, new Ledger(hosts, { ...entry, facts }), facts, access);
  };

  if (open && earlier && continues(open, earlier, request, source)) {
    const done = open.done.filter((name) => !mustRepeat(name, open, site, gone.length > earlier.gone.length));
    const rebuild = rebuildOf({ ...open, done, phase: undo ? 'undoing' : open.phase }, earlier);
    assertNoneLost(rebuild, gone);
    return { rebuild, saw: [describeEntry(open)] };
  }
  if (undo)
    throw new DiagnosedError(
      diagnose('operation-unfinished', 'No operation is open.', { cure: 'There is nothing to undo.' }),
    );
  const { saw, ...found } = await source.examine(site);
  assertAllAccounted(site, gone);
  const facts = { ...firstFacts(site, source, earlier), paused: pausedIn(open?.facts), ...found };
  return { rebuild: rebuildOf(newEntry(source.operation, open), facts), saw };
}

/**
 * A machine that was named as gone stays so. It must still not answer, as long as the old cluster could go on.
 * After that, its address may have passed to its replacement.
 */
async function allGone(
  site: Site,
  request: Request,
  earlier: Candidate[],
  phase?: Entry['phase'],
): Promise<Candidate[]> {
  const added = request.gone.filter((word) => !earlier.some((one) => isAmong([word], one)));
  const again = phase === 'forward' && !request.undo ? earlier.map(({ address }) => address) : [];
  const found = await findGone(site, { ...request, gone: [...added, ...again] }, request.access.signal);
  return [...earlier, ...found.filter(({ address }) => !earlier.some((one) => one.address === address))];
}

/** While no command was at work, someone may have resumed a controller or started a pod by hand. */
function mustRepeat(step: string, { phase, done }: Entry, { machines }: Site, hasMoreGone: boolean): boolean {
  const isEnabled = (pod: string): boolean => machines.some(({ pods }) => pods[pod]);
  if (phase !== 'forward') return step === 'delete-nodes' && hasMoreGone;
  if (step === 'stop-control-plane') return controlPlanePods.some(isEnabled);
  return step === 'pause' || (step === 'stop-etcd' && !done.includes('replace-data') && isEnabled(etcdPod));
}

/**
 * Whether this command goes on with the open operation. Another may take over only past the point of no return, where
 * the first can no longer be undone and may be impossible to finish.
 */
function continues(open: Entry, facts: Facts, { undo }: Request, source: Source): boolean {
  const refuse = (more: string): Error =>
    new DiagnosedError(diagnose('operation-unfinished', `${describeEntry(open)} ${more}`));
  if (undo && open.phase === 'committed') throw refuse('It is past its point of no return.');
  if (undo || (open.operation === source.operation && facts.snapshot === source.snapshot)) return true;
  if (open.phase === 'committed') return false;
  throw refuse(open.operation === source.operation ? 'It restores another file.' : 'It can still be undone.');
}

/** `earlier` is from an operation that this one takes over. What that has switched off, this one switches on again. */
function firstFacts(site: Site, source: Source, earlier?: Facts): Omit<Facts, 'gone' | 'paused'> {
  const machines = site.machines.map((machine) => {
    const { name, address } = machine.host;
    const before = earlier?.machines.find((one) => one.address === address);
    const pods = [...controlPlanePods, etcdPod].filter(
      (pod) => machine.pods[pod] || (before?.isMember && before.pods.includes(pod)),
    );
    const wasBootstrapping = machine.isBootstrapping || (before?.wasBootstrapping ?? false);
    return { name, address, isMember: isMember(machine, site, source), pods, wasBootstrapping };
  });
  const nodes = {
    wasServing: site.subject.nodes !== undefined,
    staleNodes: [],
    unknownControlPlanes: [],
    unknownWorkers: [],
  };
  return { ...nodes, snapshot: source.snapshot, revision: nextRevision(), machines };
}

/** A learner, and a voter that never started, belong to a join that is not finished. */
function isMember(machine: SiteMachine, { peers }: Site, { takesEmpty }: Source): boolean {
  if (!hasEtcd(machine)) return false;
  const { peerUrl, hasData } = machine.etcd;
  const listed = peers?.filter(({ peerUrls }) => peerUrls.includes(peerUrl)) ?? [];
  if (listed.length > 0) return listed.some(({ name, isLearner }) => name !== '' && !isLearner);
  // A member that lags lists too few, and so does a first member that has lost its data and founded a new cluster.
  return (hasData || takesEmpty) && (!peers || (machine.pods[etcdPod] === true && !machine.isBootstrapping));
}

/** The new data lists its members, so an operation cannot make it with one set of machines and start it with another. */
function assertNoneLost({ facts, site, ledger }: Rebuild, gone: Candidate[]): void {
  const isAt = (address: string) => (other: { address: string }) => other.address === address;
  const isExcused = (address: string): boolean => ledger.phase === 'committed' && gone.some(isAt(address));
  const lost = facts.machines.filter(
    ({ address }) => !site.machines.map(({ host }) => host).some(isAt(address)) && !isExcused(address),
  );
  if (lost.length === 0 || ledger.phase === 'undoing') return;
  const seen = `The operation began with ${lost.map(nameOf).join(', ')}, which it no longer reaches.`;
  const cure = 'Restore the way to it. If it is gone, add --undo, and then begin again with --gone.';
  throw new DiagnosedError(diagnose('machine-unaccounted', seen, ledger.phase === 'forward' ? { cure } : {}));
}

function describeMachines({ machines, serving, controlPlanes, site, facts: { gone } }: Rebuild): string[] {
  const joining = machines.filter((machine) => !serving.includes(machine));
  const ofGone = `Gone for good: ${gone.map(nameOf).join(', ')}. Keep that so, since a majority of the old members would serve the old data.`;
  const ofJoining = `Not fully joined, and left out: ${namesOf(joining)}. Afterwards, use \`bootstrapctl rescue\` or replace the machine.`;
  // Nothing on an external etcd's machines names the control planes.
  const mayMissSome = !site.subject.isCurrent && controlPlanes.some(({ etcdServers }) => etcdServers.length > 0);
  const ofOthers = `The only control planes that are known are ${namesOf(controlPlanes)}. Give any other with --machine, or it keeps running.`;
  return [gone.length > 0 ? ofGone : [], joining.length > 0 ? ofJoining : [], mayMissSome ? ofOthers : []].flat();
}
