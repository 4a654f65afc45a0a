import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import type { LoadBalancer } from '../machine/load-balancer.ts';
import type { Pair, Pki } from './pki.ts';

export interface KubeNode {
  metadata: { name: string; resourceVersion: string; labels: Record<string, string> };
  spec: { providerID?: string; taints?: { key: string; effect: string }[] };
  status: { conditions: { type: string; status: string }[]; nodeInfo: { machineID: string; kubeletVersion: string } };
}

export interface Member {
  /** In decimal, as etcd's JSON gateway takes it. */
  id: string;
  /** As etcdctl prints and takes it. */
  hexId: string;
  /** Empty until the member has started. */
  name: string;
  peerURLs: string[];
  isLearner: boolean;
}

interface Target {
  address: string;
  port: number;
  ca: Pair;
  client: Pair;
}

const TIMEOUT_MS = 10_000;

/** Talks to Kubernetes and etcd from this process, which is cheap enough to poll. */
export class Clients {
  readonly #balancer: LoadBalancer;
  readonly #pki: Pki;
  readonly #kubernetes: Target;

  constructor(balancer: LoadBalancer, endpoint: string, pki: Pki) {
    this.#balancer = balancer;
    this.#pki = pki;
    this.#kubernetes = { address: endpoint, port: 6443, ca: pki.ca, client: pki.admin };
  }

  async api<T>(method: string, path: string, body?: object): Promise<T> {
    const response = await this.#send(this.#kubernetes, method, path, body, AbortSignal.timeout(TIMEOUT_MS));
    return JSON.parse(await text(response));
  }

  /** Ends after a while, since a watch on a server that lost power would hang. */
  watch(path: string, stop: AbortSignal): Promise<IncomingMessage> {
    const signal = AbortSignal.any([stop, AbortSignal.timeout(TIMEOUT_MS + 2000)]);
    return this.#send(
      this.#kubernetes,
      'GET',
      `${path}?watch=1&timeoutSeconds=${TIMEOUT_MS / 1000}`,
      undefined,
      signal,
    );
  }

  async etcd<T>(address: string, path: string, body: object, timeoutMs = TIMEOUT_MS): Promise<T> {
    const target = { address, port: 2379, ca: this.#pki.etcdCa, client: this.#pki.etcdClient };
    return JSON.parse(await text(await this.#send(target, 'POST', path, body, AbortSignal.timeout(timeoutMs))));
  }

  async #send(
    target: Target,
    method: string,
    path: string,
    body: object | undefined,
    signal: AbortSignal,
  ): Promise<IncomingMessage> {
    const { address, port, ca, client } = target;
    const socket = await this.#balancer.dial(address, port);
    const outgoing = request({
      createConnection: () => connect({ socket, host: address, ca: ca.cert, ...client }),
      method,
      path,
      signal,
      headers: { 'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' },
    });
    outgoing.on('error', () => socket.destroy()).on('close', () => socket.destroy());
    outgoing.end(body && JSON.stringify(body));
    const [response] = (await once(outgoing, 'response')) as [IncomingMessage];
    if ((response.statusCode ?? 500) < 300) return response;
    throw new Error(
      `${method} ${path} on ${address}: HTTP ${response.statusCode} ${(await text(response)).slice(0, 500)}`,
    );
  }
}
