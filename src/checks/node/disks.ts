import { hostPaths, hostView, onHost, persistentPaths } from '../../bottlerocket/paths.ts';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import { readOnlyDisk, roomIn } from '../../node/disks.ts';
import type { Machine } from '../../node/machine.ts';
import { unlessThrows } from '../../system/errors.ts';
import { megabytes } from '../../system/size.ts';
import { couldNotTell, type Finding, fine, found } from '../finding.ts';

/** Enough for the state, the settings, or all that kubeadm writes. etcd's room is checked with its member. */
const leastRoom = 1_000_000;

const writtenByUs = [persistentPaths.folder, hostPaths.kubeadm];
/** The host's settings have a partition of their own. */
const writtenByHost = [onHost('/var/lib/kubelet'), onHost('/var/lib/bottlerocket')];

export function checkDisks({ files }: Pick<Machine, 'files'>): Finding {
  const readOnly = writtenByUs.map((folder) => readOnlyDisk(files, folder)).find(Boolean);
  if (readOnly) return found(readOnly);
  // The host may keep us from looking at its own folders.
  const disks = [...writtenByUs, ...writtenByHost].flatMap(
    (folder) => unlessThrows(() => ({ folder, room: roomIn(files, folder) })) ?? [],
  );
  const [fullest] = disks.sort((a, b) => a.room - b.room);
  if (!fullest) return couldNotTell('No disk could be measured.');
  const place = hostView(fullest.folder);
  if (fullest.room < leastRoom) return found(diagnose('disk-full', `${place} has ${fullest.room} bytes free.`));
  return fine(`The fullest holds ${place}, and has ${megabytes(fullest.room)} free.`);
}
