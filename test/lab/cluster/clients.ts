import { X509Certificate } from 'node:crypto';
import { Agent, type ClientRequestArgs, type IncomingMessage, type RequestOptions, request } from 'node:http';
import { Socket } from 'node:net';
import { addAbortSignal, type Duplex } from 'node:stream';
import { json, text } from 'node:stream/consumers';
import { connect, createSecureContext, type PeerCertificate, type SecureContext } from 'node:tls';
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

const TIMEOUT_MS = 10_000;

/** Connects through haproxy. A connection is kept only while it is being polled, so few outlive their server. */
class LabAgent extends Agent {
  readonly #balancer: LoadBalancer;
  readonly #secureContext: SecureContext;

  constructor(balancer: LoadBalancer, ca: Pair, client: Pair) {
    super({ keepAlive: true, timeout: 500 });
    this.#balancer = balancer;
    this.#secureContext = createSecureContext({ ca: ca.cert, ...client });
  }

  override createConnection(
    { host, port }: ClientRequestArgs,
    done: (error: Error | null, socket: Duplex) => void,
  ): undefined {
    const address = String(host);
    // The socket below is a local one, so Node cannot tell by itself which address was meant.
    const checkServerIdentity = (_: string, { raw }: PeerCertificate) =>
      new X509Certificate(raw).checkIP(address) ? undefined : new Error(`the certificate is not for ${address}`);
    this.#balancer.dial(address, Number(port)).then(
      (socket) => done(null, connect({ socket, secureContext: this.#secureContext, checkServerIdentity })),
      (error: Error) => done(error, new Socket()),
    );
  }
}

/** Talks to Kubernetes and etcd from this process, which is cheap enough to poll. */
export class Clients {
  readonly #kubernetes: RequestOptions;
  readonly #etcd: RequestOptions;

  constructor(balancer: LoadBalancer, endpoint: string, pki: Pki) {
    this.#kubernetes = { host: endpoint, port: 6443, agent: new LabAgent(balancer, pki.ca, pki.admin) };
    this.#etcd = { port: 2379, method: 'POST', agent: new LabAgent(balancer, pki.etcdCa, pki.etcdClient) };
  }

  async api<T>(method: string, path: string, body?: object): Promise<T> {
    return (await json(
      await send({ ...this.#kubernetes, method, path, signal: AbortSignal.timeout(TIMEOUT_MS) }, body),
    )) as T;
  }

  /** Rejects unless this machine's own API server is ready. */
  async ready(host: string): Promise<void> {
    await text(await send({ ...this.#kubernetes, host, path: '/readyz', signal: AbortSignal.timeout(TIMEOUT_MS) }));
  }

  /** Ends after a while, since a watch on a server that lost power would hang. */
  async watch(path: string, stop: AbortSignal): Promise<IncomingMessage> {
    const response = await send({
      ...this.#kubernetes,
      path: `${path}?watch=1&timeoutSeconds=${TIMEOUT_MS / 1000}`,
      signal: AbortSignal.timeout(TIMEOUT_MS + 2000),
    });
    return addAbortSignal(stop, response);
  }

  async etcd<T>(host: string, path: string, body: object, timeoutMs: number): Promise<T> {
    return (await json(await send({ ...this.#etcd, host, path, signal: AbortSignal.timeout(timeoutMs) }, body))) as T;
  }
}

async function send(options: RequestOptions, body?: object): Promise<IncomingMessage> {
  const { method = 'GET', host, path } = options;
  const headers = { 'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ ...options, headers }, resolve)
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
  if ((response.statusCode ?? 500) < 300) return response;
  throw new Error(`${method} ${path} on ${host}: HTTP ${response.statusCode} ${(await text(response)).slice(0, 500)}`);
}
