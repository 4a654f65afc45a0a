import { join } from 'node:path';
import { hostPaths } from '../../bottlerocket/paths.ts';
import { disablePods, handOver } from '../../bottlerocket/static-pods.ts';
import { manifestPath } from '../../kubeadm/outputs.ts';
import type { ActionContext, Context } from '../../node/step.ts';
import { identifyData } from '../client/data-directory.ts';
import { addLearner, changeMember, type WritableGateway } from '../client/gateway.ts';
import { etcdPod } from '../client/pod.ts';
import { makeManifest } from '../installers/etcdadm.ts';
import type { EtcdPhase } from '../installers/kubeadm.ts';
import { memberIds } from './decide.ts';
import type { Observation } from './observe.ts';
import type { Effects } from './perform.ts';
import type { EtcdSite } from './site.ts';
import type { EtcdView } from './view.ts';

export function nodeEffects(context: Context, writers: ActionContext, view: Observation, phase: EtcdPhase): Effects {
  const { site, list, freshUntil } = view;
  const manifest = manifestPath(etcdPod);
  const localGateway = { ...site.access, endpoint: site.clientUrl };
  return {
    addLearner: () => addLearner(gatewayOf(view, writers), site.peerUrl),
    changeMember: (change, id) => changeMember(gatewayOf(view, writers), change, id),
    handOver: (manifest) => handOver(writers, { [etcdPod]: manifest }),
    disablePod: () => disablePods(writers, [etcdPod]),
    hasData: () => identifyData(writers.files, site.dataDir) !== 'none',
    moveDataAside: () => moveDataAside(writers, site),
    moveManifestAside: () => void (writers.files.exists(manifest) && writers.disk.moveAside(manifest)),
    runEtcdadm: () => makeManifest(context, writers),
    startKubeadm(purpose, promoteBy) {
      const limit = promoteBy === undefined ? undefined : { promoteBy, learner: localGateway };
      return phase.start(context, writers, { purpose, members: list ? memberIds(list) : '', limit });
    },
    stopKubeadm: () => phase.stop().then(() => phase.latest),
    record: writers.record,
    note: writers.note,
    earlier: { unanswered: context.state.unanswered, error: context.attempt.previousError },
    time: () => performance.now(),
    freshUntil,
    log: writers.log,
  };
}

function gatewayOf({ gateway }: EtcdView, { cluster }: ActionContext): WritableGateway {
  if (!gateway) throw new Error('The members cannot be changed without a member list.');
  return { ...gateway, writer: cluster };
}

function moveDataAside({ files, disk, log }: ActionContext, { installer, dataDir }: EtcdSite): void {
  const data = join(dataDir, 'member');
  if (!files.exists(data)) return;
  // etcdadm wipes its data directory, so the data must leave it. kubeadm's may be a disk of its own, so there it stays.
  const folder = installer === 'etcdadm' ? hostPaths.etcd : dataDir;
  log.warn(`Moved unused etcd data to ${disk.moveAside(data, join(folder, 'removed-member'))}`);
}
