import type * as z from 'zod';
import { BlockedError, diagnose } from '../diagnoses/diagnosis.ts';
import { unlessThrows } from '../system/errors.ts';
import type { HttpRequest, HttpResponse } from '../system/http.ts';
import type { Network } from '../system/network.ts';
import { type Caller, diagnoseAnswer, diagnoseConnection } from './failures.ts';

export type Api = Caller & { signal: AbortSignal; network: Network };

type Sent = Omit<HttpRequest, 'url' | 'tls' | 'token' | 'signal'>;

/** The object, or undefined if there is none. Whatever stands between us and the cluster is a BlockedError. */
export async function get<T>(api: Api, path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const { status, body } = await call(api, path);
  if (status === 404) return undefined;
  const object = unlessThrows((): unknown => JSON.parse(body));
  if (object !== undefined) return schema.parse(object);
  throw new BlockedError(diagnose('endpoint-not-kubernetes', `${api.server} did not answer ${path} with JSON.`));
}

/** Throws a BlockedError unless the answer is a success or 404. */
export async function call(api: Api, path: string, sent: Sent = {}): Promise<HttpResponse> {
  const response = await send(api, path, sent);
  if (response.status < 300 || response.status === 404) return response;
  throw new BlockedError(diagnoseAnswer(api, path, response));
}

/** Returns an answer of any status. Throws a BlockedError if there is none. */
export function send(
  { server, network, tls, token, signal }: Api,
  path: string,
  sent: Sent = {},
): Promise<HttpResponse> {
  const url = server.replace(/\/$/, '') + path;
  return network.request({ url, tls, token, signal, ...sent }).catch((cause: unknown) => {
    signal.throwIfAborted();
    throw new BlockedError(diagnoseConnection(server, cause), { cause });
  });
}

/** Throws a BlockedError unless the API server is ready. */
export async function assertReady(api: Api): Promise<void> {
  const { status } = await call(api, '/readyz');
  if (status === 404) throw new BlockedError(diagnose('endpoint-not-kubernetes', `${api.server} has no /readyz.`));
}
