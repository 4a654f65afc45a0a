import { etcdadmPkiPath } from '../bottlerocket/paths.ts';
import { handOver, isRealManifest, storedManifest } from '../bottlerocket/static-pods.ts';
import { problemAt } from '../checks/on-machine.ts';
import { act, done, waiting } from '../engine/step.ts';
import { etcdPod } from '../etcd/client/pod.ts';
import { makeCertificates, makeManifest } from '../etcd/installers/etcdadm.ts';
import { whyVoterUnhealthy } from '../etcd/local/causes.ts';
import { requireSite } from '../etcd/local/site.ts';
import { askLocalMember } from '../etcd/local/view.ts';
import { etcdJoinBudget, guardedJoin } from '../etcd/membership/steps.ts';
import { requireAddress } from '../node/profile.ts';
import { handOverMissing, type Step } from '../node/step.ts';
import { ensure, keyPair } from './artifacts.ts';

export const etcdadmCertificates: Step = {
  name: 'certificates',
  look(context) {
    const address = requireAddress(context.profile);
    const serving = ['server', 'peer'];
    const others = ['ca', 'etcdctl-etcd-client', 'apiserver-etcd-client'];
    const pairs = [
      ...serving.map((name) => keyPair(context, etcdadmPkiPath(name), [address])),
      ...others.map((name) => keyPair(context, etcdadmPkiPath(name))),
    ];
    return ensure(context, pairs, "etcdadm's certificates", (writers) => makeCertificates(context, writers));
  },
};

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

export const etcdJoin: Step = guardedJoin((context) => problemAt('membership', context));
