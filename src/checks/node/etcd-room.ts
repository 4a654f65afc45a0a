import { hostPaths, hostView } from '../../bottlerocket/paths.ts';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import { identifyData } from '../../etcd/client/data-directory.ts';
import { lackOfRoom, logSegments } from '../../etcd/membership/fitness.ts';
import { etcdSite } from '../../etcd/membership/site.ts';
import { roomIn } from '../../node/disks.ts';
import type { Machine } from '../../node/machine.ts';
import { megabytes } from '../../system/size.ts';
import { type Finding, fine, found, skipped } from '../finding.ts';

const dataDirOf = (machine: Machine): string => etcdSite(machine)?.dataDir ?? hostPaths.etcd;
const hasData = (machine: Machine): boolean => identifyData(machine.files, dataDirOf(machine)) !== 'none';

export function startsFirstMember(machine: Machine): boolean {
  const { isFirst, etcd } = machine.profile;
  return isFirst && (etcd === 'stacked' || etcd === 'etcdadm') && !hasData(machine);
}

/** For a cluster's first member and for one that runs. The join checks a learner's room against the database's size. */
export function checkEtcdRoom(machine: Machine): Finding {
  const isFirst = startsFirstMember(machine);
  if (!isFirst && !hasData(machine)) return skipped('This machine has no etcd data.');
  const dataDir = dataDirOf(machine);
  const lack = isFirst && lackOfRoom(machine, dataDir, 0, false);
  if (lack) return found(lack);
  const room = roomIn(machine.files, dataDir);
  const evidence = `${hostView(dataDir)} has ${megabytes(room)} free.`;
  if (room >= logSegments.bytes) return fine(evidence);
  const seen = `${evidence} etcd exits when it cannot set the next ${megabytes(logSegments.bytes)} of its log aside.`;
  return found(diagnose('etcd-no-room', seen, { cure: 'Free or add space on that disk.' }));
}
