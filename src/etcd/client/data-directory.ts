import { join } from 'node:path';
import { unlessThrows } from '../../system/errors.ts';
import type { FileReader } from '../../system/files.ts';

export type DataIdentity = { memberId: string; clusterId: string };
export type LocalData = DataIdentity | 'none' | 'unreadable';

/** Whose data this is, read from its write-ahead log, so that it is known while etcd is down. */
export function identifyData(files: FileReader, dataDir: string): LocalData {
  const folder = join(dataDir, 'member/wal');
  const segment = files.list(folder).find((name) => name.endsWith('.wal'));
  if (!segment) return 'none';
  return unlessThrows(() => walIdentity(files.range(join(folder, segment), 0, 512))) ?? 'unreadable';
}

/** The size of the member's database. It grows while a snapshot arrives, when the member answers nobody. */
export function receivedBytes(files: FileReader, dataDir: string): number {
  const folder = join(dataDir, 'member/snap');
  return files.list(folder).reduce((sum, name) => sum + (files.stat(join(folder, name))?.size ?? 0), 0);
}

/** A segment is a series of padded frames. The first holds a checksum record, the second the two IDs. */
function walIdentity(segment: Buffer): DataIdentity | undefined {
  const lengthSize = 8;
  const second = lengthSize + Math.ceil(segment.readUInt32LE(0) / 8) * 8;
  const start = second + lengthSize;
  const record = protobufFields(segment.subarray(start, start + segment.readUInt32LE(second)));
  const [type, data] = [record.get(1), record.get(3)];
  const metadataType = 1n;
  if (type !== metadataType || !Buffer.isBuffer(data)) return undefined;
  const metadata = protobufFields(data);
  const [member, cluster] = [metadata.get(1), metadata.get(2)];
  if (typeof member !== 'bigint' || typeof cluster !== 'bigint') return undefined;
  return { memberId: member.toString(16), clusterId: cluster.toString(16) };
}

/** Only varints and byte strings occur here. Throws on a message that is cut short. */
function protobufFields(message: Buffer): Map<number, bigint | Buffer> {
  let offset = 0;
  const varint = (): bigint => {
    const byte = message.readUInt8(offset++);
    return byte < 0x80 ? BigInt(byte) : BigInt(byte & 0x7f) | (varint() << 7n);
  };
  const fields = new Map<number, bigint | Buffer>();
  while (offset < message.length) {
    const tag = Number(varint());
    const value = varint();
    const isBytes = tag % 8 === 2;
    fields.set(tag >> 3, isBytes ? message.subarray(offset, offset + Number(value)) : value);
    if (isBytes) offset += Number(value);
  }
  return fields;
}
