import { busyApplier } from '../../bottlerocket/appliers.ts';
import type { KubernetesSettings } from '../../bottlerocket/host-settings.ts';
import { holdsStaticPodWith } from '../../bottlerocket/kubelet-files.ts';
import { renderedManifest, storedManifest } from '../../bottlerocket/static-pods.ts';
import { BlockedError, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import type { State } from '../../engine/state.ts';
import { readManifest } from '../../kubeadm/outputs.ts';
import { isRealManifest } from '../../kubernetes/pull-pod.ts';
import { lookUpNode, providerProblem } from '../../node/own-node.ts';
import { nodeNameIn } from '../../node/profile.ts';
import type { Context } from '../../node/step.ts';
import type { FileReader } from '../../system/files.ts';
import { isRunning } from '../../system/processes.ts';
import { memberStatus } from '../client/gateway.ts';
import type { MemberList } from '../client/members.ts';
import { etcdPod, listsExactly, parseEtcdManifest } from '../client/pod.ts';
import { etcdadmManifest } from '../installers/etcdadm.ts';
import type { EtcdPhase, PhaseRun } from '../installers/kubeadm.ts';
import { whyUnfit } from './fitness.ts';
import { type Change, changeSettles, longestStall } from './memory.ts';
import { unreachableQuorum } from './peer-path.ts';
import { requireSite } from './site.ts';
import { namesDiffer, standingOf } from './standing.ts';
import { type EtcdView, viewEtcd } from './view.ts';
import { wayToAdding } from './way-to-adding.ts';

/** What the step that is looking wants to bring about. */
export type Goal = 'resume' | 'check' | 'join' | 'withdraw';

/** Finds a reason, outside etcd and the Node, why this machine should not get a member or a vote. */
export type Guard = (context: Context) => Promise<Diagnosis | undefined>;

/**
 * Whether the machine may have a member.
 * `held-back`: the kubelet is still in standalone mode, so there is no Node yet. A learner is allowed.
 * `registering`: the kubelet has been given the cluster, and its Node may appear at any moment.
 * `granted`: the Node has its providerID, or this role has no Node. A voter is allowed.
 */
export type Admission = { is: 'held-back' | 'registering' | 'granted' } | { is: 'refused'; problem: Diagnosis };

export type PodState = {
  /** What the host has rendered. `stale` was written for another set of members. */
  manifest: 'absent' | 'stale' | 'current';
  /** `ending` means that the pod is disabled, but the kubelet has not finished tearing it down. */
  process: 'wanted' | 'ending' | 'gone';
  /** A manifest that is already made and would start our member. */
  ready: string | undefined;
};

/** Everything that `decide` goes by. */
export type Observation = EtcdView & {
  /** On the monotonic clock. */
  time: number;
  pod: PodState;
  kubeadm: Readonly<PhaseRun> | undefined;
  /** A change that etcd has neither confirmed nor refused, and that may yet land. */
  unanswered: Change | undefined;
  /** The ID of our member, if it has ever served as a voter. */
  voterId: string | undefined;
  /** kubeadm's inputs have changed since it made etcd's manifest. */
  isOutdated: boolean;
  allowsFallback: boolean;
  /** Whether the fallback has been chosen. */
  hasFallback: boolean;
  longestStall: number;
  /** The name that our Node has or will have, if the role has one and the host can be asked. */
  nodeName: string | undefined;
  /** Set while we have a learner, or could add one. */
  admission?: Admission;
  /** What stands in the way of adding a learner. It is looked for only while we have none. */
  obstacle?: Diagnosis;
  hasSilentVoter?: boolean;
  /** Set while our learner answers. `voterIndex` is how far the log of a voter has come. */
  catchUp?: { isCutOff: boolean; voterIndex: number | undefined };
};

export async function observe(context: Context, goal: Goal, guard?: Guard, phase?: EtcdPhase): Promise<Observation> {
  const { files, settings, state } = context;
  // kubeadm is read first. If it has ended by now, the rest of the look shows all that it did.
  const kubeadm = phase?.latest;
  const view = await viewEtcd(context, requireSite(context), state.etcdEndpoints);
  const standing = standingOf(view);
  const isUnlisted = standing.is === 'unlisted';
  const hasLearner = goal === 'join' && standing.is === 'listed' && standing.member.isLearner;
  const learnerAnswers = hasLearner && view.local !== undefined;
  const mayAdd = goal === 'join' && isUnlisted;
  const checksWay = mayAdd || (goal === 'check' && (isUnlisted || standing.is === 'removed'));
  const [hostSettings, admission, way, learner] = await Promise.all([
    // A learner must be withdrawn even while the host's API is down.
    context.host.kubernetes(context).catch(() => undefined),
    mayAdd || hasLearner ? admissionOf(context, mayAdd || learnerAnswers ? guard : undefined) : undefined,
    checksWay && view.list ? wayToAdding(context, view, view.list) : undefined,
    hasLearner ? wayToPromoting(context, view, standing.list) : undefined,
  ]);
  const hasNode = context.profile.kind !== 'etcd';
  const nodeName = hasNode && hostSettings ? nodeNameIn(hostSettings, context.network) : undefined;
  return {
    ...view,
    nodeName,
    time: performance.now(),
    pod: podStateOf(files, view, hostSettings, nodeName),
    kubeadm,
    unanswered: changeInFlight(state),
    voterId: state.voterId,
    isOutdated: state.hasOutdatedEtcd ?? false,
    allowsFallback: settings.fallback,
    hasFallback: state.fallback !== undefined,
    longestStall: longestStall(settings),
    admission: learner?.unfitness ? { is: 'refused', problem: learner.unfitness } : admission,
    ...way,
    catchUp: learner?.catchUp,
  };
}

/** One voter's status serves for both questions, so a learner that has caught up has also been found fit. */
async function wayToPromoting(
  context: Context,
  view: EtcdView,
  list: MemberList,
): Promise<Pick<Observation, 'catchUp'> & { unfitness: Diagnosis | undefined }> {
  const [unreachable, voter] = await Promise.all([
    view.local && unreachableQuorum(view),
    view.gateway && memberStatus(view.gateway).catch(() => undefined),
  ]);
  const statuses = new Map(voter && [[voter.memberId, voter]]);
  return {
    catchUp: view.local && { isCutOff: unreachable !== undefined, voterIndex: voter?.raftIndex },
    unfitness: await whyUnfit(context, view, { list, statuses, slow: [] }),
  };
}

async function admissionOf(context: Context, guard: Guard | undefined): Promise<Admission> {
  try {
    const problem = await guard?.(context);
    if (problem) return { is: 'refused', problem };
    return context.profile.kind === 'etcd' ? { is: 'granted' } : await admissionByNode(context);
  } catch (error) {
    if (error instanceof BlockedError) return { is: 'refused', problem: error.diagnosis };
    throw error;
  }
}

/** Cluster API removes a deleted Machine's member by its Node's name, and cordons that Node first. */
async function admissionByNode(context: Context): Promise<Admission> {
  const { host, settings, state } = context;
  if ((await host.kubernetes(context))['standalone-mode']) return { is: 'held-back' };
  const { name, node, conflict } = await lookUpNode(context);
  if (!node && !conflict && !state.node?.registered) return { is: 'registering' };
  const gone = diagnose('node-not-registered', `Node ${name} is gone, so no etcd member is added or promoted.`);
  if (!node) return { is: 'refused', problem: conflict ?? gone };
  if (node.spec.unschedulable) {
    const action = { kind: 'uncordon-node', node: name } as const;
    return {
      is: 'refused',
      problem: diagnose('node-cordoned', `Node ${name} is cordoned.`, { action }),
    };
  }
  const problem = settings.waitForProviderId && providerProblem(node);
  return problem ? { is: 'refused', problem } : { is: 'granted' };
}

function podStateOf(
  files: FileReader,
  { site, list, data }: EtcdView,
  settings?: KubernetesSettings,
  nodeName?: string,
): PodState {
  const rendered = renderedManifest(files, etcdPod);
  const stored = settings && storedManifest(settings, etcdPod);
  const listsMembers = (text: string | undefined): boolean => {
    const manifest = parseEtcdManifest(text);
    return manifest !== undefined && list !== undefined && listsExactly(manifest, list.members);
  };
  const wouldStart = (text: string | undefined): boolean => {
    const manifest = parseEtcdManifest(text);
    if (manifest?.peerUrl !== site.peerUrl) return false;
    // An etcd that has data ignores the members that its manifest lists.
    if (data !== 'none') return true;
    // A manifest from before the machine was renamed is made again, unless there is no quorum to do that with.
    const isOutdated = list?.linearizable && namesDiffer(manifest.name, nodeName);
    return listsMembers(text) && !isOutdated;
  };
  // A new learner gets a new manifest, and not the one that a withdrawn learner ran from.
  const isSpent = settings?.['static-pods']?.[etcdPod]?.enabled === false && data === 'none' && list?.linearizable;
  const ready = [isSpent ? undefined : stored, readManifest(files, etcdPod), etcdadmManifest(files)].find(wouldStart);
  if (isRealManifest(rendered))
    return { manifest: listsMembers(rendered) ? 'current' : 'stale', process: 'wanted', ready };

  const mayBeRenderedSoon = !settings || (settings['static-pods']?.[etcdPod]?.enabled && isRealManifest(stored));
  if (mayBeRenderedSoon) return { manifest: 'absent', process: 'wanted', ready };
  // An applier that read the settings before the pod was disabled can still render it, or just has.
  const isRenderedLate = busyApplier(files) !== undefined || isRealManifest(renderedManifest(files, etcdPod));
  // Identical manifests share a pod UID. Wait for the teardown, or the kubelet may kill the new etcd.
  const isEnding = isRenderedLate || holdsStaticPodWith(files, etcdPod) || isRunning(files, 'etcd', site.peerUrl);
  return { manifest: 'absent', process: isEnding ? 'ending' : 'gone', ready };
}

function changeInFlight({ unanswered }: Readonly<State>): Change | undefined {
  const isRecent = unanswered && Math.abs(Date.now() - Date.parse(unanswered.at)) < changeSettles;
  return isRecent ? (unanswered.change as Change) : undefined;
}
