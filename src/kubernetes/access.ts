import * as z from 'zod';
import { type Api, call } from './api.ts';

export type Identity = { user: string; groups: string[] };
export type Right = {
  verb: string;
  group?: string;
  resource: string;
  subresource?: string;
  name?: string;
  namespace?: string;
};

const reviewSchema = z.object({ status: z.object({ allowed: z.boolean() }) });

/** Asks the cluster's authorizers, for the caller unless another identity is given. A review stores nothing. */
export async function isAllowed(api: Api, right: Right, identity?: Identity): Promise<boolean> {
  const reviews = identity ? 'subjectaccessreviews' : 'selfsubjectaccessreviews';
  const body = { spec: { ...identity, resourceAttributes: right } };
  const answer = await call(api, `/apis/authorization.k8s.io/v1/${reviews}`, { body });
  return reviewSchema.parse(JSON.parse(answer.body)).status.allowed;
}
