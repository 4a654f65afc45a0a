import * as z from 'zod';
import type { ApiClient } from '../api/client.ts';
import { refusalOf } from '../failures.ts';

export type PodQuery = { fieldSelector?: string; labelSelector?: string; limit?: string };

/** The pods as they are now. `scope` is the path of a namespace, or `/api/v1` for all of them. */
export async function listPods<Pod>(
  { api, signal }: { api: ApiClient; signal: AbortSignal },
  scope: string,
  query: PodQuery,
  pod: z.ZodType<Pod>,
): Promise<Pod[]> {
  const response = await api.request({ path: `${scope}/pods?${new URLSearchParams(query)}`, signal });
  if (response.status >= 300) throw refusalOf(response);
  return z.object({ items: z.array(pod).nullable() }).parse(JSON.parse(response.body)).items ?? [];
}
