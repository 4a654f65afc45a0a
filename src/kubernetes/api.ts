import type * as z from 'zod';
import { BlockedError, diagnose } from '../diagnoses/diagnosis.ts';
import { unlessThrows } from '../system/errors.ts';
import type { HttpRequest, HttpResponse } from '../system/network/http.ts';
import type { NetworkReader, NetworkWriter } from '../system/network/network.ts';
import { type Caller, diagnoseAnswer, diagnoseConnection } from './failures.ts';

export type Api = Caller & { signal: AbortSignal; network: NetworkReader };

export type WritableApi = Api & { writer: NetworkWriter };

type Question = Pick<HttpRequest, 'body' | 'timeout'>;
type Change = Pick<HttpRequest, 'body' | 'method'>;

/** The object, or undefined if there is none. Whatever stands between us and the cluster is a BlockedError. */
export async function get<T>(api: Api, path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const { status, body } = await call(api, path);
  if (status === 404) return undefined;
  const object = unlessThrows((): unknown => JSON.parse(body));
  if (object !== undefined) return schema.parse(object);
  throw new BlockedError(diagnose('endpoint-not-kubernetes', `${api.server} did not answer ${path} with JSON.`));
}

/** Throws a BlockedError unless the answer is a success or 404. */
export async function call(api: Api, path: string, question: Question = {}): Promise<HttpResponse> {
  return unlessRefused(api, path, await send(api, path, question));
}

/** Returns an answer of any status. Throws a BlockedError if there is none. */
export function send(api: Api, path: string, question: Question = {}): Promise<HttpResponse> {
  return answerTo(api, api.network.request({ ...requestTo(api, path), ...question }));
}

/** As `call`, for a request that changes the cluster. */
export async function write(api: WritableApi, path: string, change: Change): Promise<HttpResponse> {
  return unlessRefused(api, path, await answerTo(api, api.writer.write({ ...requestTo(api, path), ...change })));
}

function requestTo({ server, tls, token, signal }: Api, path: string): HttpRequest {
  return { url: server.replace(/\/$/, '') + path, tls, token, signal };
}

function answerTo({ server, signal }: Api, request: Promise<HttpResponse>): Promise<HttpResponse> {
  return request.catch((cause: unknown) => {
    signal.throwIfAborted();
    throw new BlockedError(diagnoseConnection(server, cause), { cause });
  });
}

function unlessRefused(api: Api, path: string, response: HttpResponse): HttpResponse {
  if (response.status < 300 || response.status === 404) return response;
  throw new BlockedError(diagnoseAnswer(api, path, response));
}

/** Throws a BlockedError unless the API server is ready. */
export async function assertReady(api: Api): Promise<void> {
  const { status } = await call(api, '/readyz');
  if (status === 404) throw new BlockedError(diagnose('endpoint-not-kubernetes', `${api.server} has no /readyz.`));
}
