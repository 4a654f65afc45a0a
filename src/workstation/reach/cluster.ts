import * as z from 'zod';
import { DiagnosedError, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { errorMessage, SlowAnswerError, unlessThrows } from '../../system/errors.ts';
import type { HttpResponse } from '../../system/network/http.ts';
import { abortAfter } from '../../system/poll.ts';
import { formatDuration } from '../../system/units.ts';
import { explainFailure } from './failures.ts';
import { type Send, throughProxy } from './proxy.ts';
import type { Target } from './target.ts';

/** A cluster that has answered. `signal` aborts when the `timeout` of the visit is used up. */
export type Cluster = Target & { version: string; send: Send; signal: AbortSignal; timeout: number };

/** `spent` is the part of the `timeout` that has gone on starting the command. */
export type Limits = { signal: AbortSignal; timeout: number; spent?: number };

/** A command must end within ten seconds, and its clean-up needs the last of them. */
export const defaultTimeout = 9000;

/** Connects, and lends `use` the cluster for a limited time. Throws a diagnosis if the cluster does not answer. */
export async function visit<T>(target: Target, limits: Limits, use: (cluster: Cluster) => Promise<T>): Promise<T> {
  const { timeout, spent = 0 } = limits;
  const lateness = new SlowAnswerError(`There was no answer within ${formatDuration(timeout)}.`);
  const { signal, abort } = abortAfter(timeout - spent, limits.signal, lateness);
  try {
    return await throughProxy(target.kubectl, signal, async (sendNow) => {
      const send = sharingReads(sendNow);
      const version = await serverVersion(send).catch((cause: unknown) => {
        throw cause instanceof DiagnosedError ? aboutServer(target, cause) : cause;
      });
      return use({ ...target, version, send, signal, timeout });
    });
  } catch (cause) {
    if (cause !== lateness) throw cause;
    const plugin = target.plugin ? ` The credential plugin ${target.plugin} may be waiting for a login.` : '';
    const seen = `${target.server} gave no answer within ${formatDuration(timeout)}.${plugin}`;
    throw new DiagnosedError(diagnose('cluster-unreachable', seen), { cause });
  } finally {
    abort();
  }
}

/** Several checks read the same objects, and the cluster is asked for each only once. */
function sharingReads(send: Send): Send {
  const answers = new Map<string, Promise<HttpResponse>>();
  return (path, body, isPatch) => {
    if (body !== undefined) return send(path, body, isPatch);
    const answer = answers.get(path) ?? send(path);
    answers.set(path, answer);
    return answer;
  };
}

async function serverVersion(send: Send): Promise<string> {
  const response = await send('/version');
  if (response.status === 401 || response.status === 403) throw refusalOf(response);
  const version = z.object({ gitVersion: z.string() }).safeParse(unlessThrows(() => JSON.parse(response.body))).data;
  if (version) return version.gitVersion;
  throw new DiagnosedError(diagnose('cluster-unreachable', `It answered ${response.status}, and not as Kubernetes.`));
}

function aboutServer({ server }: Target, cause: DiagnosedError): DiagnosedError {
  const { id, seen } = cause.diagnosis;
  const diagnosis = diagnose(id === 'request-failed' ? 'cluster-unreachable' : id, `${server}: ${seen}`);
  return new DiagnosedError(diagnosis, { cause });
}

export function refusalOf({ status, body }: HttpResponse): DiagnosedError {
  const parsed = z.object({ message: z.string() }).safeParse(unlessThrows(() => JSON.parse(body)));
  const message = parsed.data?.message ?? `The API server answered ${status}.`;
  return status === 401 ? new DiagnosedError(diagnose('login-failed', message)) : explainFailure(message, status);
}

/** The object, or undefined if there is none. */
export async function read<T>({ send }: Cluster, path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const response = await send(path);
  if (response.status === 404) return undefined;
  if (response.status >= 300) throw refusalOf(response);
  return schema.parse(JSON.parse(response.body));
}

/** An empty collection is an empty list, so a 404 says nothing of what exists, and is thrown. */
export async function list<T>(cluster: Cluster, path: string, item: z.ZodType<T>): Promise<T[]> {
  const items = await listIfServed(cluster, path, item);
  if (items) return items;
  throw new DiagnosedError(diagnose('request-failed', `The API server answered 404 for ${path}.`));
}

/** For a kind that only some versions have. */
export async function listIfServed<T>(cluster: Cluster, path: string, item: z.ZodType<T>): Promise<T[] | undefined> {
  const answer = await read(cluster, path, z.object({ items: z.array(item).nullable() }));
  return answer && (answer.items ?? []);
}

export function diagnosisOf(error: unknown): Diagnosis {
  return error instanceof DiagnosedError ? error.diagnosis : diagnose('request-failed', errorMessage(error));
}
