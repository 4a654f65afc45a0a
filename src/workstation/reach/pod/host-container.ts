import * as z from 'zod';
import { containerName } from '../../../bottlerocket/paths.ts';
import { DiagnosedError, diagnose } from '../../../diagnoses/diagnosis.ts';
import { unlessThrows } from '../../../system/errors.ts';
import type { NodePod } from './node-pod.ts';

/** The two settings of the host container that a rescue changes. */
export type HostContainer = { source: string; enabled: boolean };

const apiclient = '/usr/local/bin/apiclient';
export const key = `host-containers.${containerName}`;

/** The container's other settings hold its user-data, and so the cluster's keys. They must not leave the node. */
export const readCommand = [apiclient, 'get', `settings.${key}.source`, `settings.${key}.enabled`];

const container = z.object({ source: z.string(), enabled: z.boolean().default(false) });
const answerSchema = z.object({ settings: z.object({ 'host-containers': z.object({ [containerName]: container }) }) });

export function parseHostContainer(output: string): HostContainer {
  const answer = answerSchema.safeParse(unlessThrows(() => JSON.parse(output))).data;
  if (answer) return answer.settings['host-containers'][containerName];
  throw new DiagnosedError(diagnose('settings-api-unavailable', `apiclient gave no ${key}.source: ${output.trim()}`));
}

export async function readHostContainer(pod: NodePod): Promise<HostContainer> {
  const { stdout, stderr } = await pod.ask(readCommand);
  return parseHostContainer(stdout || stderr);
}

export function setArguments({ source, enabled }: HostContainer): string[] {
  return ['set', `${key}.source=${source}`, `${key}.enabled=${enabled}`];
}

export async function setHostContainer(pod: NodePod, wanted: HostContainer, signal: AbortSignal): Promise<void> {
  const { exitCode, stderr } = await pod.ask([apiclient, ...setArguments(wanted)], signal);
  if (exitCode !== 0) throw new DiagnosedError(diagnose('settings-api-unavailable', stderr));
}
