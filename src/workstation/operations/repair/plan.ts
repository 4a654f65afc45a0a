import { DiagnosedError, type Diagnosis, diagnose } from '../../../diagnoses/diagnosis.ts';
import { done, waiting } from '../../../engine/step.ts';
import { describeMember, quorumOf, votersOf } from '../../../etcd/client/members.ts';
import { troubleIn } from '../../../etcd/health/alarms.ts';
import { lostQuorum } from '../../../etcd/health/quorum.ts';
import type { SshAccess } from '../../reach/ssh/connect.ts';
import { statePath } from '../../reach/ssh/state-folder.ts';
import type { Target } from '../../reach/target.ts';
import { takeBackup } from '../backup/take.ts';
import { managerByData } from '../controllers/managed-by.ts';
import { planPause, resumeControllers } from '../controllers/steps.ts';
import { describeEntry, type Entry, findOpenEntry, Ledger, newEntry } from '../runner/ledger.ts';
import { lockAll } from '../runner/lock.ts';
import type { Operation, Plan } from '../runner/operate.ts';
import { type Step, task, transferBudget } from '../runner/step.ts';
import { hasEtcd } from '../site/machine.ts';
import { type Site, withSite } from '../site/site.ts';
import { findSubject } from '../site/subject.ts';
import { type Decision, decide, findNamed, type Look, notRemovable, whyKept } from './decide.ts';
import { EtcdCluster } from './etcd-cluster.ts';
import { compactHistory, defragmentMembers, disarm, proveWrite } from './free-space.ts';
import { removeMember } from './remove.ts';
import { factsSchema, Repair } from './repair.ts';

export type Request = {
  target: Target;
  /** A cluster that `target` manages. */
  cluster?: string;
  access: SshAccess;
  /** Addresses of machines, for when none is remembered. */
  machines: string[];
  /** The IDs, names or addresses of dead members that are to go, whatever became of their machines. */
  remove: string[];
  pause: boolean;
};

export type RepairPlan = Plan & { repair: Repair; decision: Decision };

/** Carries out those cures for etcd that are safe. */
export function repair(request: Request): Operation<RepairPlan> {
  const { target, cluster, access, machines } = request;
  const { signal } = access;
  const candidates = machines.map((address) => ({ address }));
  return async (use) =>
    withSite(await findSubject(target, cluster, signal), { access, candidates }, async (site) => {
      const hosts = site.machines.map(({ host }) => host);
      await lockAll(hosts, 'repair', signal);
      return use(await planRepair(site, await findOpenEntry(hosts, signal), request));
    });
}

/** A repair that was cut short is planned afresh. Its cures that are still due show in the look. */
export async function planRepair(
  site: Site,
  open: Entry | undefined,
  { remove: words, pause, access }: Pick<Request, 'remove' | 'pause' | 'access'>,
): Promise<RepairPlan> {
  const { signal } = access;
  if (open && open.operation !== 'repair') {
    throw new DiagnosedError(diagnose('operation-unfinished', describeEntry(open)));
  }
  const earlier = factsSchema.safeParse(open?.facts).data;
  const etcd = new EtcdCluster(site);
  const look = await etcd.look(signal);
  const named = findNamed(words, look.health.members, earlier?.named);
  const refusal = lostQuorum(look.health) ?? refusalOfNamed(look, named);
  if (refusal) throw new DiagnosedError(refusal);
  const decision = decide(look, named);
  const { removals, freesSpace } = decision;
  const hasAlarm = troubleIn(look.health.evidence.installer, look.health.evidence)?.id === 'etcd-no-space';
  // The member that the last run was defragmenting may still be at it, and the steps wait for that.
  const resumesFreeing =
    Boolean(earlier?.freesSpace) && look.health.members.some(({ standing }) => standing === 'slow');
  const frees = freesSpace || (hasAlarm && resumesFreeing);
  const provesWrite = frees || (Boolean(earlier?.freesSpace) && !hasAlarm);

  const facts = {
    changes: [],
    paused: [],
    ...earlier,
    named: [...(earlier?.named ?? []), ...words],
    freesSpace: provesWrite,
  };
  const phase = open?.phase === 'committed' ? 'committed' : 'forward';
  const entry: Entry = { ...(open ?? newEntry('repair')), phase, done: [], outcome: undefined, facts };
  const hosts = site.machines.map(({ host }) => host);
  const repair = new Repair(etcd, new Ledger(hosts, entry), facts, look, access);
  const pausing = frees && pause ? await pauseForDefragmenting(repair) : [];
  const resuming = pausing.length > 0 || facts.paused.length > 0 ? [resumeControllers(repair)] : [];
  const changes = [
    ...removals.map((member) => removeMember(repair, member, named)),
    ...(frees ? [compactHistory(repair), defragmentMembers(repair), disarm(repair)] : []),
    ...(provesWrite ? [proveWrite(repair)] : []),
  ];
  const snapshot = removals.some(({ isLearner }) => !isLearner) ? [takeSnapshot(repair, site)] : [];
  const steps = changes.length > 0 || open ? [...pausing, ...snapshot, ...changes, ...resuming, lookAgain(repair)] : [];
  if (steps.length > 0) assertMajorityLocked(repair, site);
  entry.plan = steps.map(({ says }) => says);
  const saw = [...(open ? [describeEntry(open)] : []), ...describeLook(look, decision)];
  const endings = { undo: resuming, afterFailure: resuming };
  return { repair, decision, saw, steps, pointOfNoReturn: changes[0]?.name, ...endings, progress: repair.ledger };
}

/**
 * A member serves nothing while it defragments, and etcdadm's controller replaces one that is silent for 150 s.
 * A cluster that manages itself needs no pause, since its controllers can write nothing during the alarm.
 */
async function pauseForDefragmenting(repair: Repair): Promise<Step[]> {
  const { site, seen, access } = repair;
  if (seen.health.evidence.installer !== 'etcdadm') return [];
  const step = await planPause(repair, () => managerByData(site.machines.filter(hasEtcd), access.signal));
  return step ? [step] : [];
}

function refusalOfNamed(look: Look, named: string[]): Diagnosis | undefined {
  const refusals = look.health.members.flatMap((member) => {
    const why = named.includes(member.id) && whyKept(member, look, named);
    return why ? notRemovable(member, why) : [];
  });
  return refusals[0];
}

/** Two workstations that each lock a majority of the voters meet on at least one. */
function assertMajorityLocked({ etcd, seen }: Repair, { absent }: Site): void {
  const voters = votersOf(seen.health.evidence.list);
  const reached = voters.filter((voter) => etcd.machineOf(voter)).length;
  if (reached >= quorumOf(voters.length)) return;
  const count = `The machines of ${reached} of ${voters.length} voters were reached.`;
  const cure = 'A repair locks the machines of a majority of the voters. Open the way to them over SSH.';
  const reasons = absent.map(({ problem }) => problem.seen);
  throw new DiagnosedError(diagnose('machine-unaccounted', [count, ...reasons].join('\n'), { cure }));
}

function describeLook({ health }: Look, { removals, freesSpace }: Decision): string[] {
  const { members, evidence } = health;
  const voters = votersOf(evidence.list).length;
  const healthy = members.filter(({ standing }) => standing === 'healthy').length;
  const staying = voters - removals.filter(({ isLearner }) => !isLearner).length;
  return [
    `${healthy} of etcd's ${voters} voters are healthy.`,
    removals.map((member) => `Member ${describeMember(member)} ${member.reason}.`),
    staying < voters
      ? `Afterwards the quorum is ${quorumOf(staying)} of ${staying}. A removed voter cannot return.`
      : [],
    (freesSpace && troubleIn(evidence.installer, evidence)?.seen) || [],
  ].flat();
}

function takeSnapshot(repair: Repair, site: Site): Step {
  const file = statePath('snapshots', `before-${repair.ledger.entry.id}.tar`);
  const step = task('snapshot', 'Take a backup of etcd, and keep it on this workstation.', async (signal) => {
    const { from } = await takeBackup(site, file, signal);
    await repair.record(`Took a backup from ${from}.`, signal, { snapshot: file });
  });
  return { ...step, budget: transferBudget };
}

function lookAgain(repair: Repair): Step {
  return {
    name: 'verify',
    says: 'Check that etcd has its quorum, and look for what is left.',
    async look({ signal }) {
      const { health } = await repair.look(signal);
      return health.evidence.list.linearizable ? done() : waiting('a linearizable answer from etcd');
    },
  };
}
