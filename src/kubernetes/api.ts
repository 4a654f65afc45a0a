import * as z from 'zod';
import { BlockedError, type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { tokenExpired } from '../diagnoses/new-token.ts';
import { errorCode, errorMessage, unlessThrows } from '../system/errors.ts';
import type { HttpRequest, HttpResponse } from '../system/http.ts';
import type { Network } from '../system/network.ts';

export type Api = Pick<HttpRequest, 'tls' | 'token' | 'signal'> & { server: string; network: Network };

/** The object, or undefined if there is none. Whatever stands between us and the cluster is a BlockedError. */
export async function get<T>(api: Api, path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const { status, body } = await call(api, path);
  return status === 404 ? undefined : schema.parse(JSON.parse(body));
}

export async function call(
  { server, network, tls, token, signal }: Api,
  path: string,
  sent: Pick<HttpRequest, 'method' | 'body'> = {},
): Promise<HttpResponse> {
  const url = server.replace(/\/$/, '') + path;
  const response = await network.request({ url, tls, token, signal, ...sent }).catch((cause: unknown) => {
    signal.throwIfAborted();
    throw new BlockedError(diagnoseConnection(server, cause), { cause });
  });
  const { status, body } = response;
  if (status < 300 || status === 404) return response;
  if (status === 401 && token) throw new BlockedError(tokenExpired(token));
  const id = status === 401 || status === 403 ? 'credentials-rejected' : 'endpoint-unreachable';
  const message = z.object({ message: z.string() }).safeParse(unlessThrows(() => JSON.parse(body))).data?.message;
  const reason = message ? `: ${message}` : `${failingChecks(body)}.`;
  throw new BlockedError(diagnose(id, `${server} answered ${status} to ${path}${reason}`));
}

/** Throws a BlockedError unless the API server is ready. */
export async function assertReady(api: Api): Promise<void> {
  await call(api, '/readyz');
}

/** Names the failing checks in the answer of a health endpoint, as a phrase to end a sentence with. */
export function failingChecks(body: string): string {
  const names = [...body.matchAll(/^\[-\](\S+) failed/gm)].map(([, name]) => name);
  return names.length > 0 ? ` (failing checks: ${names.join(', ')})` : '';
}

function diagnoseConnection(server: string, error: unknown): Diagnosis {
  const code = errorCode(error) ?? '';
  const seen = `${server}: ${errorMessage(error)}.`;
  const withTime = `${seen} The time here is ${new Date().toISOString()}.`;
  if (code === 'CERT_NOT_YET_VALID') return diagnose('clock-skew', withTime);
  if (code === 'CERT_HAS_EXPIRED') return diagnose('certificate-expired', withTime);
  return diagnose(/CERT|UNABLE_TO_(?:VERIFY|GET_ISSUER)/.test(code) ? 'ca-mismatch' : 'endpoint-unreachable', seen);
}
