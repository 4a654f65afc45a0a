import { kubeletCredential } from '../../bottlerocket/kubelet-files.ts';
import { tokenId } from '../../input/user-data/token.ts';
import { joinToken, provenTokenApi } from '../../node/credentials/api.ts';
import type { Machine } from '../../node/machine.ts';
import { checkJoinConfig } from '../cluster/join-needs.ts';
import { type Finding, fine, foundIn, skipped } from '../finding.ts';

export async function checkToken(machine: Machine): Promise<Finding> {
  const { join } = machine.profile;
  if (kubeletCredential(machine.files)) return fine('No longer needed: the kubelet has its own certificate.');
  if (!join) return skipped('This role joins with no token.');
  try {
    const config = await checkJoinConfig({ api: await provenTokenApi(machine, join) });
    return config.result === 'fine' ? fine(`The cluster accepts token ${tokenId(joinToken(machine, join))}.`) : config;
  } catch (error) {
    return foundIn(error);
  }
}
