import { explainVoter } from '../../checks/etcd-member.ts';
import { explainSilence } from '../../checks/etcd-obstacles.ts';
import { etcdSite } from '../../checks/etcd-site.ts';
import { blocked, done } from '../../engine/step.ts';
import { decide } from '../../etcd/decide.ts';
import { etcdPod } from '../../etcd/pod.ts';
import { readManifest } from '../../kubeadm/outputs.ts';
import type { BootstrapStep } from '../context.ts';
import { handOverMissing } from '../static-pods.ts';
import { cannotStart } from './advance.ts';
import { observe, readyManifest } from './observe.ts';

/** A member of ours that is not running may be what the quorum lacks, so it comes before all that needs the API. */
export const resumeEtcd: BootstrapStep = {
  name: 'resume-etcd',
  async look(context) {
    const { member } = context.journal.state;
    const mayHaveMember = readManifest(etcdPod) || (member && member.role !== 'none');
    const hasSite = etcdSite(context) !== undefined;
    // Without a client certificate, nobody can have added one from here.
    if (!mayHaveMember && !hasSite) context.journal.update({ member: { role: 'none' } });
    if (!mayHaveMember || !hasSite) return done();

    const view = await observe(context);
    const decision = decide(view);
    const starting = decision.next === 'start-member' || decision.next === 'restart-member';
    const manifest = starting && (await readyManifest(context, view));
    if (manifest) return handOverMissing(context, { [etcdPod]: manifest }) ?? done();
    if (view.list?.linearizable) return done();
    if (starting) return blocked(await cannotStart(context, view));
    const oursIsDown = decision.next === 'await-health' && !view.local;
    return blocked(await (oursIsDown ? explainVoter(context, view) : explainSilence(context, view)));
  },
};
