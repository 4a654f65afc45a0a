import { Bolt, BoltError } from '../../../etcd/client/bolt.ts';
import type { Member } from '../../../etcd/client/members.ts';
import { storedMembers } from '../../../etcd/client/stored-members.ts';
import { shortened } from '../../../system/excerpts.ts';
import type { Run } from './tunnel.ts';

// No call of etcd 3.5 shows what its database says of the members, short of a whole snapshot. So the machine sends the
// few pages that hold them. Each commit moves the root page, so the script follows that pointer itself, without delay.

/** Prints the two header pages, the tree of buckets and the pages that are asked for: an offset and 64-bit words a line. */
const pagesScript = `set -eo pipefail; file=$1; shift
words() { od -An -v -td8 -j "$1" -N "$2" -- "$file" | tr '\\n' ' '; }
send() {
  local page=($(words $(($1 * size)) $size)) child
  local flags=$((page[1] & 0xffff)) count=$((page[1] >> 16 & 0xffff)) overflow=$((page[1] >> 32))
  if ((overflow > 0 && overflow < 16)); then page=($(words $(($1 * size)) $((size * (overflow + 1))))); fi
  echo $(($1 * size)) "\${page[@]}"
  if ((flags == 1 && count < 16 && $2 > 0)); then
    for ((child = 0; child < count; child++)); do send "\${page[3 + 2 * child]}" $(($2 - 1)); done
  fi
}
size=$(words 24 8); size=$((size & 0x1ffff))
headers=($(words 0 $((2 * size)))); second=$((size / 8))
send $((headers[8] > headers[second + 8] ? headers[4] : headers[second + 4])) 1
echo 0 "\${headers[@]}"
for offset; do send $((offset / size)) 1; done`;

const mostTries = 8;

/** Reads a running member's database, at a path that `run` can see. It changes nothing, and takes no lock. */
export async function readStoredMembers(run: Run, database: string, signal: AbortSignal): Promise<Member[]> {
  const wanted = new Set<number>();
  for (let tries = 1; ; tries++) {
    const command = ['bash', '-c', pagesScript, 'bash', database, ...[...wanted].map(String)];
    const { exitCode, stdout, stderr } = await run(command, {}, signal);
    if (exitCode !== 0) throw new Error(`Its database could not be read. ${shortened(stderr)}`);
    const pieces = stdout.trim().split('\n').map(parsePiece);
    const read = (position: number, length: number): Buffer => {
      const piece = pieces.find(({ start, bytes }) => position >= start && position < start + bytes.length);
      if (piece) return piece.bytes.subarray(position - piece.start, position - piece.start + length);
      wanted.add(position);
      return Buffer.alloc(0);
    };
    try {
      return storedMembers(new Bolt(read, largestDatabase));
    } catch (error) {
      // A page was missing, or etcd had used it again for something else.
      if (!(error instanceof BoltError) || tries === mostTries) throw error;
    }
  }
}

const largestDatabase = 2 ** 38;

function parsePiece(line: string): { start: number; bytes: Buffer } {
  const [start, ...words] = line.split(' ');
  return { start: Number(start), bytes: Buffer.from(BigInt64Array.from(words.map(BigInt)).buffer) };
}
