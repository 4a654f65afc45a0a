import { type Check, couldNotTell, type Findings } from '../../../checks/finding.ts';
import type { Api } from '../../../kubernetes/api.ts';
import type { HttpRequest, HttpResponse } from '../../../system/http.ts';
import { createNetwork } from '../../../system/network.ts';
import { type Cluster, refusalOf } from './cluster.ts';

/**
 * Runs one of the node's checks of the cluster with the user's credentials. A node takes a refused or lost request for
 * a fault of the cluster. Here it says only that this workstation could not look.
 */
export async function runNodeCheck(cluster: Cluster, check: Check<{ api: Api }, Findings>): Promise<Findings> {
  const { server, signal } = cluster;
  const obstacles: unknown[] = [];
  const request = async ({ url, body }: HttpRequest): Promise<HttpResponse> => {
    try {
      const response = await cluster.send(url.slice(server.replace(/\/$/, '').length), body);
      if (response.status === 401 || response.status === 403) throw refusalOf(response);
      return response;
    } catch (error) {
      obstacles.push(error);
      throw error;
    }
  };
  // kubectl verifies the server, so the request's own TLS settings are not used.
  const api = { server, signal, tls: { ca: '' }, network: { ...createNetwork(), request } };
  const finding = await Promise.resolve(check({ api })).catch(couldNotTell);
  return obstacles.length > 0 ? couldNotTell(obstacles[0]) : finding;
}
