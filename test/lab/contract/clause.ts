import type { Lab } from '../lab.ts';
import type { LabNode } from '../node.ts';

/** Things that are true of a Bottlerocket host, each with the check that it is. They run in order, on one node. */
export type Clauses = Record<string, (node: LabNode, lab: Lab) => Promise<void>>;

export const base64 = (text: string) => Buffer.from(text).toString('base64');

export function apply(node: LabNode, settings: object, reject = true) {
  return node.apiclient(['apply'], { input: JSON.stringify({ settings }), reject });
}

export async function get(node: LabNode, ...prefixes: string[]) {
  return JSON.parse((await node.apiclient(['get', ...prefixes])).stdout);
}
