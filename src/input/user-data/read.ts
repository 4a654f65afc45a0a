import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import { readText } from '../text.ts';
import { readCloudConfig } from './cloud-config.ts';
import { Findings } from './findings.ts';
import { checkNodeName, isToml, readHostToml } from './host-toml.ts';
import type { UserData } from './user-data.ts';

export type ReadResult = (
  | { ok: true; userData: UserData; warnings: Diagnosis[] }
  | { ok: false; problems: Diagnosis[]; warnings?: Diagnosis[] }
) & {
  /** Present when the input was the whole Bottlerocket TOML. */
  nodeLabels?: Record<string, string>;
};

export type ReadOptions = {
  /** Also refuse what kubeadm, the kubelet or Bottlerocket would refuse. Otherwise that is a warning. */
  strict?: boolean;
};

/** Reads user-data in any of its forms. Touches nothing, never throws, and never quotes a secret. */
export function readUserData(bytes: Buffer, hostname: string, { strict = false }: ReadOptions = {}): ReadResult {
  const findings = new Findings(strict);
  const { userData, ...host } = readGuarded(bytes, hostname, findings);
  const { problems, warnings } = findings;
  return userData && problems.length === 0
    ? { ok: true, userData, warnings, ...host }
    : { ok: false, problems, warnings, ...host };
}

type Contents = { userData?: UserData; nodeLabels?: Record<string, string> };

function readGuarded(bytes: Buffer, hostname: string, findings: Findings): Contents {
  try {
    return readContents(bytes, hostname, findings);
  } catch (error) {
    // A library's message may quote the input, so only the error's name is shown.
    const kind = error instanceof Error ? error.name : typeof error;
    findings.refuse('user-data-unreadable', 'the whole input', `Reading it failed unexpectedly (${kind}).`);
    return {};
  }
}

function readContents(bytes: Buffer, hostname: string, findings: Findings): Contents {
  const text = findings.attempt('', () => readText(bytes));
  if (text === undefined) return {};
  if (!isToml(text)) return { userData: readCloudConfig(text, '', hostname, findings) };

  const { userData: embedded, nodeLabels, nodeName } = readHostToml(text, findings);
  const name = 'decoded user-data';
  const inner = embedded && findings.attempt(name, () => readText(embedded));
  const userData = inner === undefined ? undefined : readCloudConfig(inner, name, hostname, findings);
  const becomesNode = userData && !userData.role.startsWith('Etcdadm');
  if (becomesNode && nodeName) checkNodeName(nodeName);
  return { userData, nodeLabels };
}
