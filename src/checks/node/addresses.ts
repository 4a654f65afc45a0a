import { isIPv6 } from 'node:net';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import type { Machine } from '../../node/machine.ts';
import { noAddress } from '../../node/profile.ts';
import { canonicalAddress } from '../../system/addresses.ts';
import { type Finding, fine, found } from '../finding.ts';

export function checkAddresses({ network, profile }: Pick<Machine, 'network' | 'profile'>): Finding {
  const { kind, address } = profile;
  const own = network.ownAddresses().map(canonicalAddress);
  const listed = own.join(', ') || 'none';
  if (kind === 'worker') return fine(`This machine has ${listed}.`);
  if (!address) return found(noAddress());
  if (!own.includes(address)) {
    return found(diagnose('wrong-address', `${address} would be advertised, but this machine has only ${listed}.`));
  }
  if (kind === 'etcd' && isIPv6(address)) {
    return found(diagnose('etcdadm-ipv6', `This machine would advertise ${address}.`));
  }
  return fine(`Advertising ${address}; this machine has ${listed}.`);
}
