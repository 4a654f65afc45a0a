import { handOver, storedManifest } from '../../bottlerocket/static-pods.ts';
import { advertiseAddress } from '../../checks/address.ts';
import { explainVoter } from '../../checks/etcd-member.ts';
import { type EtcdView, localWord } from '../../checks/etcd-observe.ts';
import { etcdadmPkiPath, requireSite } from '../../checks/etcd-site.ts';
import { act, blocked, done, type Verdict, waiting } from '../../engine/step.ts';
import { identifyData } from '../../etcd/data-directory.ts';
import { decide } from '../../etcd/decide.ts';
import { etcdPod, isRealManifest } from '../../etcd/pod.ts';
import { type EtcdadmCall, makeCertificates, makeManifest } from '../../etcdadm/etcdadm.ts';
import { ensure, keyPair } from '../artifacts.ts';
import type { BootstrapStep, Context } from '../context.ts';
import { handOverMissing } from '../static-pods.ts';
import { advance, cannotStart, etcdJoinBudget, retireData, stopPod } from './advance.ts';
import { observe } from './observe.ts';

function etcdadmCall(context: Context): EtcdadmCall {
  const { userData, signal, log } = context;
  if (userData.role !== 'EtcdadmInit' && userData.role !== 'EtcdadmJoin') throw new Error('This is no etcdadm role.');
  return { ...userData.config, address: advertiseAddress(context), signal, log };
}

async function startWithEtcdadm(context: Context): Promise<void> {
  await handOver(context.host, { [etcdPod]: await makeManifest(etcdadmCall(context)) }, context);
}

export const etcdCertificates: BootstrapStep = {
  name: 'certificates',
  look(context) {
    const call = etcdadmCall(context);
    const pairs = [
      ...['server', 'peer'].map((name) => keyPair(etcdadmPkiPath(name), call.address)),
      ...['ca', 'etcdctl-etcd-client', 'apiserver-etcd-client'].map((name) => keyPair(etcdadmPkiPath(name))),
    ];
    return ensure(context, pairs, "etcdadm's certificates", () => makeCertificates(call));
  },
};

export const etcdadmInit: BootstrapStep = {
  name: 'etcd-init',
  budget: etcdJoinBudget,
  async look(context) {
    // Each manifest that etcdadm makes has a new cluster token, so the first is kept.
    const stored = await storedManifest(context.host, etcdPod, context);
    if (!stored || !isRealManifest(stored)) return act("etcdadm's start", () => startWithEtcdadm(context));
    const handing = handOverMissing(context, { [etcdPod]: stored });
    if (handing) return handing;
    const site = requireSite(context);
    const local = await localWord(context, site);
    if (local?.servesReads) return done(`member ${local.memberId} is a healthy voter`);
    return waiting('etcd to serve reads', () => explainVoter(context, { site, local }));
  },
};

export const etcdadmJoin: BootstrapStep = {
  name: 'etcd-join',
  budget: etcdJoinBudget,
  async look(context) {
    const view = await observe(context);
    const decision = decide(view);
    if (decision.next === 'done') return done(`member ${decision.member.id} is a healthy voter`);
    // These machines have no Node, and etcdadm knows nothing of learners.
    const installer = {
      gate: async () => undefined,
      willPromote: () => false,
      makeManifest: () => start(context, view),
    };
    return advance(context, view, decision, installer);
  },
};

/** etcdadm wipes the data directory, so it runs only when that is empty and no pod could be filling it. */
async function start(context: Context, view: EtcdView): Promise<Verdict> {
  if (!view.list?.linearizable || view.data !== 'none') return blocked(await cannotStart(context, view));
  const stopping = await stopPod(context, view);
  if (stopping) return stopping;
  if (identifyData(view.site.dataDir) !== 'none') return waiting('our member to start');
  return act("etcdadm's start", () => {
    retireData(context, view);
    return startWithEtcdadm(context);
  });
}
