import { gunzipSync } from 'node:zlib';
import { parseTar } from 'nanotar';
import type { Lab } from './lab.ts';
import type { LabNode } from './node.ts';

// What a node tells the cluster and its operator.

export interface NodeCondition {
  type: string;
  status: string;
  reason: string;
  message: string;
  lastHeartbeatTime: string;
  lastTransitionTime: string;
}

export interface NodeEvent {
  type: string;
  reason: string;
  message: string;
  count: number;
  lastTimestamp: string;
}

export async function conditionOf(lab: Lab, node: LabNode, wanted = 'BootstrapStalled') {
  const { status } = await lab.api<{ status: { conditions: NodeCondition[] } }>('GET', `/api/v1/nodes/${node.name}`);
  return status.conditions.find(({ type }) => type === wanted);
}

/** Oldest first. */
export async function eventsOf(lab: Lab, node: LabNode): Promise<NodeEvent[]> {
  const selector = `source=bootstrapctl,involvedObject.name=${node.name}`;
  const { items } = await lab.api<{ items: NodeEvent[] }>('GET', `/api/v1/events?fieldSelector=${selector}`);
  return items.sort((a, b) => a.lastTimestamp.localeCompare(b.lastTimestamp));
}

/** The texts of a support bundle, by file name. */
export async function supportBundle(node: LabNode): Promise<Record<string, string>> {
  const { bytes } = await node.bootstrapctl(['support-bundle'], { reject: true });
  const files = parseTar(gunzipSync(bytes));
  return Object.fromEntries(files.map(({ name, text }) => [name.replace('support-bundle/', ''), text]));
}
