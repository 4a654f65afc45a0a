import { isIPv6 } from 'node:net';
import { kubeletCredential } from '../bottlerocket/kubelet.ts';
import { advertiseAddress, checkAddress } from '../checks/address.ts';
import { checkClock } from '../checks/clock.ts';
import { checkToken } from '../checks/cluster-access.ts';
import { type Check, type Finding, fine, found, joinConfigOf, type Machine } from '../checks/machine.ts';
import { ownNode } from '../checks/node.ts';
import { checkVersions } from '../checks/versions.ts';
import { diagnose } from '../diagnoses/diagnosis.ts';
import { blocked, done } from '../engine/step.ts';
import type { BootstrapStep, Context } from './context.ts';

export const prerequisites: BootstrapStep = {
  name: 'prerequisites',
  async look(context) {
    // All at once, for speed; but reported in order, since an earlier problem may cause the later ones.
    const results = await Promise.allSettled(checksFor(context).map(async (check) => check(context)));
    for (const result of results) {
      if (result.status === 'rejected') throw result.reason;
      if (result.value.problem) return blocked(result.value.problem);
    }
    if (context.userData.role !== 'WorkerJoin') context.journal.update({ address: advertiseAddress(context) });
    return done();
  },
};

function checksFor(context: Context): Check[] {
  const { role } = context.userData;
  const local = role === 'WorkerJoin' ? [checkClock] : [checkClock, checkAddress];
  if (role.startsWith('Etcdadm')) return [...local, checkAddressFamily];
  if (!joinConfigOf(context)) return [...local, checkVersions];
  if (!kubeletCredential()) return [...local, checkToken, checkName, checkVersions];
  // The kubelet has joined, so the token and the name have done their work. On a worker, so has kubeadm.
  return role === 'WorkerJoin' ? local : [...local, checkVersionsIfPossible];
}

async function checkName(machine: Machine): Promise<Finding> {
  await ownNode(machine);
  return fine('No other machine has the name.');
}

/** A half-joined node must get on with its repair while the cluster is down. */
function checkVersionsIfPossible(machine: Machine): Promise<Finding> {
  return checkVersions(machine).catch(() => fine('The cluster cannot be asked.'));
}

function checkAddressFamily(machine: Machine): Finding {
  const address = advertiseAddress(machine);
  return isIPv6(address) ? found(diagnose('etcdadm-ipv6', `This machine would advertise ${address}.`)) : fine(address);
}
