import { handOver, storedManifest } from '../../bottlerocket/static-pods.ts';
import { act, done, waiting } from '../../engine/step.ts';
import { isRealManifest } from '../../kubernetes/pull-pod.ts';
import { handOverMissing, type Step } from '../../node/step.ts';
import { etcdPod } from '../client/pod.ts';
import { makeManifest } from '../installers/etcdadm.ts';
import { whyVoterUnhealthy } from './causes.ts';
import { requireSite } from './site.ts';
import { etcdJoinBudget } from './steps.ts';
import { askLocalMember } from './view.ts';

/** Founds an external etcd cluster. */
export const firstMember: Step = {
  name: 'etcd-init',
  budget: etcdJoinBudget,
  async look(context) {
    // Each manifest that etcdadm makes has a new cluster token, so the first one is kept.
    const stored = storedManifest(await context.host.kubernetes(context), etcdPod);
    if (!stored || !isRealManifest(stored)) {
      return act("etcdadm's start", async (writers) =>
        handOver(writers, { [etcdPod]: await makeManifest(context, writers) }),
      );
    }
    const handing = handOverMissing(context, { [etcdPod]: stored });
    if (handing) return handing;
    const site = requireSite(context);
    const local = await askLocalMember(site);
    if (local?.servesReads) return done(`member ${local.memberId} is a healthy voter`);
    return waiting('etcd to serve reads', () => whyVoterUnhealthy(context, { site, local }));
  },
};
