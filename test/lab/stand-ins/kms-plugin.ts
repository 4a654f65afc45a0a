import { once } from 'node:events';
import { createServer, type Http2Server } from 'node:http2';
import { buffer } from 'node:stream/consumers';

const KEY_ID = 'lab-key';
/** A gRPC message begins with a flag for compression, and its length in four bytes. */
const HEADER_BYTES = 5;

/** Each message of this API is a list of short strings, numbered from 1, so a tag and a length are one byte each. */
function encode(fields: (string | Buffer)[]): Buffer {
  const parts = fields.flatMap((value, index) => [Buffer.of(((index + 1) << 3) | 2, value.length), Buffer.from(value)]);
  const message = Buffer.concat(parts);
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32BE(message.length, 1);
  return Buffer.concat([header, message]);
}

function firstField(request: Buffer): Buffer {
  const start = HEADER_BYTES + 2;
  return request.subarray(start, start + request.readUInt8(start - 1));
}

function answer(method: string, request: Buffer): (string | Buffer)[] {
  if (method.endsWith('/Status')) return ['v2', 'ok', KEY_ID];
  return method.endsWith('/Encrypt') ? [firstField(request), KEY_ID] : [firstField(request)];
}

/** Stands in for a KMS v2 plugin on a Unix socket. It reports that it is healthy, and returns each key unencrypted. */
export async function serveKms(socketPath: string): Promise<Http2Server> {
  const server = createServer(async (request, response) => {
    // An API server that has gone away needs no answer.
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    response.setHeader('content-type', 'application/grpc');
    response.addTrailers({ 'grpc-status': '0' });
    response.end(encode(answer(request.url, body)));
  });
  await once(server.listen(socketPath), 'listening');
  return server.unref();
}
