import type { KubernetesSettings } from '../../bottlerocket/kubernetes-settings.ts';
import { rememberHostname } from '../../redaction/secrets.ts';
import type { Scope } from '../../system/command.ts';
import type { Readers } from '../machine.ts';

/** Read afresh each time, since giving the machine another name is the cure for a duplicate one. */
export async function nodeName(machine: Pick<Readers, 'host' | 'network'> & Scope): Promise<string> {
  return nodeNameIn(await machine.host.kubernetes(machine), machine.network);
}

export function nodeNameIn(settings: KubernetesSettings, network: Readers['network']): string {
  const name = (settings['hostname-override'] || network.hostname()).toLowerCase();
  rememberHostname(name);
  return name;
}
