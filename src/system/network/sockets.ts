import type { FileReader } from '../files.ts';
import { canonicalAddress } from './addresses.ts';

const states = { established: '01', listening: '0A' };
/** One retransmission is ordinary loss. The count goes back to zero with each acknowledgement. */
const mostRetransmissions = 2;

/** The addresses that have a working TCP connection to this local port. Undefined if nothing is seen listening on it. */
export function clientsOfPort(files: FileReader, port: number): string[] | undefined {
  const sockets = ['tcp', 'tcp6']
    .flatMap((table) => files.text(`/proc/net/${table}`)?.split('\n') ?? [])
    .map((line) => {
      const [, local = '', remote = '', state, , , retransmissions = ''] = line.trim().split(/\s+/);
      return { local, remote, state, isStuck: Number.parseInt(retransmissions, 16) > mostRetransmissions };
    })
    .filter(({ local }) => Number.parseInt(local.split(':')[1] ?? '', 16) === port);
  if (!sockets.some(({ state }) => state === states.listening)) return undefined;
  const working = sockets.filter(({ state, isStuck }) => state === states.established && !isStuck);
  return [...new Set(working.map(({ remote }) => addressIn(remote)))];
}

/** The kernel prints an address as 32-bit words in the processor's order, which is little-endian on x86 and Arm. */
function addressIn(field: string): string {
  const bytes = Buffer.from(field.split(':')[0] ?? '', 'hex').swap32();
  const hex = bytes.toString('hex');
  const isIPv4 = bytes.length === 4 || /^0{20}ffff/.test(hex);
  return isIPv4 ? bytes.subarray(-4).join('.') : canonicalAddress(hex.replace(/(.{4})(?!$)/g, '$1:'));
}
