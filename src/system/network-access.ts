import type { HttpRequest, HttpResponse } from './http.ts';
import type { Network } from './network.ts';

/** A request that changes nothing. */
export type Query = Omit<HttpRequest, 'method'>;

/** The network as a look or a check gets it. */
export type NetworkReader = Omit<Network, 'request'> & { request(query: Query): Promise<HttpResponse> };

/** Sends requests that change the cluster. Only actions are given one. */
export type NetworkWriter = { write(sent: HttpRequest): Promise<HttpResponse> };

/** etcd's gateway and Kubernetes' access reviews take their questions in a POST. */
const postedQueries = [
  /^\/v3\/(?:cluster\/member\/list|maintenance\/status|kv\/range)$/,
  /\/apis\/authorization\.k8s\.io\/v1\/(?:self)?subjectaccessreviews$/,
];

/** A type cannot tell a posted question from a change, so the reader refuses every POST that it does not know. */
export function readerOf(network: Network): NetworkReader {
  return {
    ...network,
    async request(sent: HttpRequest) {
      const { pathname } = new URL(sent.url);
      const isQuery = !sent.method && (sent.body === undefined || postedQueries.some((path) => path.test(pathname)));
      if (!isQuery) throw new Error(`A look may only read, and ${sent.method ?? 'POST'} ${pathname} is a change.`);
      return network.request(sent);
    },
  };
}
