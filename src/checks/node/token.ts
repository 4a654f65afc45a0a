import { kubeletCredential } from '../../bottlerocket/kubelet-files.ts';
import { tokenId } from '../../input/user-data/token.ts';
import { assertTokenWorks, joinToken } from '../../node/credentials.ts';
import type { Machine } from '../../node/machine.ts';
import { type Finding, fine, foundIn, skipped } from '../finding.ts';

export async function checkToken(machine: Machine): Promise<Finding> {
  const { join } = machine.profile;
  if (kubeletCredential(machine.files)) return fine('No longer needed: the kubelet has its own certificate.');
  if (!join) return skipped('This role joins with no token.');
  const accepted = fine(`The cluster accepts token ${tokenId(joinToken(machine, join))}.`);
  return assertTokenWorks(machine, join).then(() => accepted, foundIn);
}
