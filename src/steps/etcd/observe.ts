import { storedManifest } from '../../bottlerocket/static-pods.ts';
import { type EtcdView, observeEtcd } from '../../checks/etcd-observe.ts';
import { removeCommand, requireSite } from '../../checks/etcd-site.ts';
import { diagnose, FatalError } from '../../diagnoses/diagnosis.ts';
import { done } from '../../engine/step.ts';
import { ownMember } from '../../etcd/decide.ts';
import { votersOf } from '../../etcd/members.ts';
import { etcdPod, listsExactly, parseEtcdManifest } from '../../etcd/pod.ts';
import { latestManifest } from '../../etcdadm/etcdadm.ts';
import { preparedForStackedEtcd, readManifest } from '../../kubeadm/outputs.ts';
import type { BootstrapStep, Context } from '../context.ts';

/** Looks at etcd, and records what `status` and a later run need to know of it. */
export async function observe(context: Context): Promise<EtcdView> {
  const { journal } = context;
  const site = requireSite(context);
  if (journal.state.address && journal.state.address !== site.address) {
    context.log.info(`The address has changed to ${site.address}, so the certificates must be made again.`);
    context.startOver();
  }
  const view = await observeEtcd(context, site, journal.state.etcdEndpoints);
  const { list } = view;
  if (!list) return view;
  const { voterId } = journal.state;
  if (voterId && list.linearizable && !list.members.some(({ id }) => id === voterId)) {
    journal.update({ member: { role: 'none' } });
    throw new FatalError(diagnose('member-removed', `Our member ${voterId} was a voter, and is no longer listed.`));
  }
  const voters = votersOf(list);
  const dataOwner = list.members.find(({ id }) => typeof view.data === 'object' && view.data.memberId === id);
  const member = ownMember(view) ?? dataOwner;
  journal.update({ etcdEndpoints: voters.flatMap(({ clientUrls }) => clientUrls) });
  if (member) {
    const { id, isLearner, name } = member;
    const record = { id, voters: voters.length, removeCommand: removeCommand(site.kind, list, id) };
    journal.update({ member: { role: isLearner ? 'learner' : 'voter', ...record } });
    if (!isLearner && name) journal.update({ voterId: id });
  } else if (list.linearizable && !mayYetLand(context, 'add')) journal.update({ member: { role: 'none' } });
  return view;
}

/** Longer than etcd holds a request, after which a change has landed or never will. */
export const changeSettles = 8000;

export function mayYetLand({ journal }: Context, change: 'add' | 'remove'): boolean {
  const { unanswered } = journal.state;
  return unanswered?.change === change && Math.abs(Date.now() - Date.parse(unanswered.at)) < changeSettles;
}

/** A manifest that is already made and would start our member. One that has data ignores the list of members. */
export async function readyManifest(context: Context, { peerUrl, list, data }: EtcdView): Promise<string | undefined> {
  const candidates = [await storedManifest(context.host, etcdPod, context), readManifest(etcdPod), latestManifest()];
  return candidates.map(parseEtcdManifest).find((manifest) => {
    return manifest?.peerUrl === peerUrl && (data !== 'none' || (list && listsExactly(manifest, list.members)));
  })?.text;
}

/** Whether etcd is external is the cluster's to say, and shows in what kubeadm has prepared. */
export function ifStacked(step: BootstrapStep): BootstrapStep {
  return { ...step, look: (context) => (preparedForStackedEtcd() ? step.look(context) : done('etcd is external')) };
}
