import { join } from 'node:path';
import { hostView, onHost } from '../../bottlerocket/paths.ts';
import { lastLines } from '../../bottlerocket/pod-logs.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { type ClusterConfiguration, extraArgs } from '../../kubernetes/resources.ts';
import { clusterConfiguration } from '../../node/cluster-configuration.ts';
import { readOnlyDisk, roomIn } from '../../node/disks.ts';
import type { Machine } from '../../node/machine.ts';
import { logsOf } from '../../node/pods/health.ts';
import { megabytes } from '../../system/units.ts';
import { receivedBytes } from '../client/data-directory.ts';
import { etcdPod, parseEtcdManifest } from '../client/pod.ts';
import type { Statuses } from '../client/survey.ts';
import { troubleIn } from '../health/alarms.ts';
import { ownMember } from './own-member.ts';
import { closedPeerPort } from './peer-path.ts';
import type { EtcdView } from './view.ts';

/** etcd keeps five segments of its write-ahead log, and sets the next one aside beforehand. */
export const logSegments = { count: 6, bytes: 64_000_000 };
/** A busy disk may stall now and then, but not this often. */
const slowSyncsPerMinute = 5;
const defaultQuota = 2 * 1024 ** 3;

/** What our member runs with, or will. The quota is unset if it cannot be known yet. */
type Limits = { dataDir: string; quota?: number };

/** Why a member on this machine would harm the cluster. Undefined for a voter, since it is too late to keep one out. */
export async function whyUnfit(machine: Machine, view: EtcdView, survey: Statuses): Promise<Diagnosis | undefined> {
  const member = ownMember(view);
  if (member && !member.isLearner) return undefined;
  const trouble = troubleIn(view.site.installer, survey);
  if (trouble || survey.statuses.size === 0) return trouble;

  // The leader sends its whole file, and any member may be the leader by then.
  const dbSize = Math.max(...[...survey.statuses.values()].map((status) => status.dbSize));
  const { dataDir, quota } = await limitsOf(machine, view);
  if (quota !== undefined && dbSize >= quota) {
    const seen = `The database has ${megabytes(dbSize)}, and our member's quota would be ${megabytes(quota)}.`;
    return diagnose('etcd-quota-too-small', seen);
  }
  return readOnlyDisk(machine.files, dataDir) ?? lackOfRoom(machine, dataDir, dbSize, member !== undefined);
}

/** The guards judge only a learner that answers, and a closed port or a slow disk can keep one silent for minutes. */
export async function whyLearnerIsSilent(machine: Machine, view: EtcdView): Promise<Diagnosis | undefined> {
  if (view.local || view.data === 'none') return undefined;
  // A learner that needs a snapshot gets it through its own port.
  const closed = await closedPeerPort(machine.files, view.site);
  return closed?.id === 'peer-port-closed' ? closed : slowSyncsInLog(machine);
}

async function slowSyncsInLog(machine: Machine): Promise<Diagnosis | undefined> {
  const [log] = await logsOf(machine, etcdPod);
  const lines = log ? lastLines(machine.files, log, 200) : [];
  const times = lines.flatMap((line) => /"ts":"([^"]+)".*"msg":"slow fdatasync"/.exec(line)?.[1] ?? []);
  const count = times.filter((time) => Date.now() - Date.parse(time) < 60_000).length;
  if (count < slowSyncsPerMinute) return undefined;
  return diagnose('etcd-disk-slow', `Our learner has logged ${count} syncs of over a second within the last minute.`);
}

export function lackOfRoom(
  { files }: Pick<Machine, 'files'>,
  dataDir: string,
  dbSize: number,
  ownsData: boolean,
): Diagnosis | undefined {
  const logSize = logSegments.count * logSegments.bytes;
  const segments = Math.min(logSegments.count, files.list(join(dataDir, 'member/wal')).length);
  const stored = ownsData ? Math.min(dbSize, receivedBytes(files, dataDir)) + segments * logSegments.bytes : 0;
  const needed = Math.max(logSegments.bytes, dbSize + logSize - stored);
  const room = roomIn(files, dataDir);
  if (room >= needed) return undefined;
  const seen =
    `${hostView(dataDir)} has ${megabytes(room)} free, and etcd needs ${megabytes(needed)}: ` +
    `${megabytes(dbSize)} for its database and ${megabytes(logSize)} for its log` +
    `${stored > 0 ? ', less what it has stored' : ''}.`;
  return diagnose('etcd-no-room', seen);
}

async function limitsOf(machine: Machine, { site }: EtcdView): Promise<Limits> {
  const { dataDir, installer } = site;
  const running = parseEtcdManifest(renderedManifest(machine.files, etcdPod));
  if (running || installer === 'etcdadm') return { dataDir, quota: quotaOf(running?.quota) };
  // Without the configuration, the check before the promotion still has the manifest to go by.
  const configuration = await clusterConfiguration(machine).catch(() => undefined);
  const local = configuration?.etcd.local;
  const mayBePatched = machine.profile.kubeadm?.documents.some((document) => document.patches);
  return {
    dataDir: local?.dataDir ? onHost(local.dataDir) : dataDir,
    quota: local && !mayBePatched ? quotaOf(configuredQuota(local)) : undefined,
  };
}

function configuredQuota(local: NonNullable<ClusterConfiguration['etcd']['local']>): string | undefined {
  const fromVariable = local.extraEnvs?.findLast(({ name }) => name === 'ETCD_QUOTA_BACKEND_BYTES')?.value;
  return extraArgs(local, 'quota-backend-bytes').at(-1) ?? fromVariable;
}

/** etcd takes 0 for its default, and a negative number for no quota. */
function quotaOf(setting: string | undefined): number {
  const bytes = Number(setting) || defaultQuota;
  return bytes < 0 ? Number.POSITIVE_INFINITY : bytes;
}
