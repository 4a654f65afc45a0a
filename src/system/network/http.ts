import { request as httpRequest } from 'node:http';
import { Agent, request as httpsRequest } from 'node:https';
import { isIP } from 'node:net';
import { createSecureContext } from 'node:tls';
import { SlowAnswerError } from '../errors.ts';
import { startDeadline } from '../poll.ts';
import { bareHost } from './addresses.ts';
import { watchHandshake } from './handshake.ts';

export type Tls = { ca: string; cert?: string; key?: string };

export type HttpRequest = {
  url: string;
  /** `unverified` is for a pod's own probe, and for fetching a CA that is then checked against its pin. */
  tls: Tls | 'unverified';
  signal: AbortSignal;
  token?: string;
  /** Sent as JSON, in a POST. */
  body?: unknown;
  /** A PATCH is one of Kubernetes' strategic merges. */
  method?: 'DELETE' | 'PATCH';
  timeout?: number;
};

export type HttpResponse = { status: number; body: string };

export const connectTimeout = 1500;
const defaultTimeout = 5000;
const largestBody = 8 * 1024 * 1024;

/** One request, never through a proxy. Rejects if no whole answer arrives. `patience` multiplies its timeouts. */
export function request(sent: HttpRequest, patience = 1): Promise<HttpResponse> {
  const { url, tls, signal, token, body, method, timeout = defaultTimeout } = sent;
  return new Promise((resolve, reject) => {
    const isSecure = url.startsWith('https:');
    const contentType = method === 'PATCH' ? 'application/strategic-merge-patch+json' : 'application/json';
    const options = {
      method: method ?? (body === undefined ? 'GET' : 'POST'),
      headers: { 'content-type': contentType, ...(token && { authorization: `Bearer ${token}` }) },
      agent: isSecure && agentFor(tls),
      signal,
    };
    const outgoing = (isSecure ? httpsRequest : httpRequest)(url, options, (response) => {
      let text = '';
      response.setEncoding('utf8').on('error', reject);
      response.on('data', (chunk: string) => {
        text += chunk;
        if (text.length > largestBody) outgoing.destroy(new Error('the answer is too large'));
      });
      response.on('end', () => resolve({ status: response.statusCode ?? 0, body: text }));
    });
    let cancelDeadline = (): void => {};
    let stalledHandshake = (): Error | undefined => undefined;
    const limit = (delay: number, error: Error): void => {
      cancelDeadline();
      cancelDeadline = startDeadline(delay, () => outgoing.destroy(stalledHandshake() ?? error));
    };
    // Dropped packets are given up on early, so that a fresh try soon notices when they flow again.
    const awaitConnection = (): void => limit(connectTimeout * patience, new Error('connection timed out'));
    const awaitAnswer = (): void => limit(timeout * patience, new SlowAnswerError('no answer in time'));
    if (isIP(bareHost(url))) awaitConnection();
    else limit(3 * defaultTimeout, Object.assign(new Error('name lookup timed out'), { code: 'EAI_AGAIN' }));
    outgoing.on('socket', (socket) => {
      if (outgoing.reusedSocket) awaitAnswer();
      else
        socket.once('lookup', awaitConnection).once('connect', () => {
          if (isSecure) stalledHandshake = watchHandshake(socket);
          awaitAnswer();
        });
    });
    outgoing.on('error', reject).on('close', () => cancelDeadline());
    outgoing.end(body === undefined ? undefined : JSON.stringify(body));
  });
}

const agents = new Map<string, Agent>();

/** Each identity has one agent. A TLS context lives outside the heap, so one for each request would leak memory. */
function agentFor(tls: HttpRequest['tls']): Agent {
  const key = JSON.stringify(tls);
  let agent = agents.get(key);
  if (!agent) {
    const secureContext = createSecureContext(tls === 'unverified' ? { ca: [] } : tls);
    // An idle connection is closed soon, so that a slow poll never waits on one that has died meanwhile.
    const reuse = { keepAlive: true, timeout: 300, maxCachedSessions: 0 };
    agent = new Agent({ ...reuse, secureContext, rejectUnauthorized: tls !== 'unverified' });
    agents.set(key, agent);
  }
  return agent;
}
