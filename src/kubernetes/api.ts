import * as z from 'zod';
import { BlockedError, type Diagnosis, diagnose, onNode } from '../diagnoses/diagnosis.ts';
import { errorCode, errorMessage, unlessThrows } from '../system/errors.ts';
import { type HttpRequest, type HttpResponse, request } from '../system/http.ts';

export type Api = Pick<HttpRequest, 'tls' | 'token' | 'signal'> & { server: string };

/** The object, or undefined if there is none. Whatever stands between us and the cluster is a BlockedError. */
export async function get<T>(api: Api, path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const { status, body } = await call(api, path);
  return status === 404 ? undefined : schema.parse(JSON.parse(body));
}

export async function call(
  api: Api,
  path: string,
  sent: Pick<HttpRequest, 'method' | 'body'> = {},
): Promise<HttpResponse> {
  const { server, token } = api;
  const response = await request({ ...api, url: server.replace(/\/$/, '') + path, ...sent }).catch((error: unknown) => {
    api.signal.throwIfAborted();
    throw new BlockedError(diagnoseConnection(server, error));
  });
  const { status } = response;
  if (status < 300 || status === 404) return response;
  if (status === 401 && token) throw new BlockedError(tokenExpired(token));
  const reason = z.object({ message: z.string() }).safeParse(unlessThrows(() => JSON.parse(response.body))).data;
  const seen = `${server} answered ${status} to ${path}${reason ? `: ${reason.message}` : '.'}`;
  throw new BlockedError(
    diagnose(status === 401 || status === 403 ? 'credentials-rejected' : 'endpoint-unreachable', seen),
  );
}

export function tokenExpired(token: string): Diagnosis {
  const seen = `The cluster does not accept the bootstrap token with ID ${token.split('.')[0]}.`;
  return diagnose('token-expired', seen, { command: `${onNode('retry --token-stdin')} < new-token` });
}

function diagnoseConnection(server: string, error: unknown): Diagnosis {
  const code = errorCode(error) ?? '';
  const seen = `${server}: ${errorMessage(error)}.`;
  const withTime = `${seen} The time here is ${new Date().toISOString()}.`;
  if (code === 'CERT_NOT_YET_VALID') return diagnose('clock-skew', withTime);
  if (code === 'CERT_HAS_EXPIRED') return diagnose('certificate-expired', withTime);
  return diagnose(/CERT|UNABLE_TO_(?:VERIFY|GET_ISSUER)/.test(code) ? 'ca-mismatch' : 'endpoint-unreachable', seen);
}
