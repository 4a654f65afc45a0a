import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import { readText } from '../text.ts';
import { readCloudConfig } from './cloud-config.ts';
import { type Field, Report } from './field.ts';
import { isToml, readHostToml } from './host-toml.ts';
import type { UserData } from './user-data.ts';

export type ReadResult = (
  | { ok: true; userData: UserData; warnings: Diagnosis[] }
  | { ok: false; problems: Diagnosis[]; warnings?: Diagnosis[] }
) & {
  /** Present when the input was the whole Bottlerocket TOML. */
  nodeLabels?: Record<string, string>;
};

/** Further checks of the documents that other programs will read. */
export type Rules = (documents: Map<string, Field>, userData?: UserData) => void;

/** Reads user-data in any of its forms. Touches nothing, never throws, and never quotes a secret. */
export function readUserData(bytes: Buffer, hostname: string, rules?: Rules): ReadResult {
  const report = new Report();
  const { problems, warnings } = report;
  try {
    const { userData, nodeLabels } = readContents(bytes, hostname, report);
    rules?.(report.documents, userData);
    if (userData && problems.length === 0) return { ok: true, userData, warnings, nodeLabels };
    return { ok: false, problems, warnings, nodeLabels };
  } catch (error) {
    // A library's message may quote the input, so only the error's name is shown.
    const kind = error instanceof Error ? error.name : typeof error;
    report.add('problems', 'user-data-unreadable', '', `Reading it failed unexpectedly (${kind}).`);
    return { ok: false, problems, warnings };
  }
}

type Contents = { userData?: UserData; nodeLabels?: Record<string, string> };

function readContents(bytes: Buffer, hostname: string, report: Report): Contents {
  const text = report.attempt('', () => readText(bytes));
  if (text === undefined) return {};
  if (!isToml(text)) return { userData: readCloudConfig(text, '', hostname, report) };

  const { embedded, nodeLabels } = readHostToml(text, report);
  const name = 'decoded user-data';
  const inner = embedded && report.attempt(name, () => readText(embedded));
  return { userData: inner === undefined ? undefined : readCloudConfig(inner, name, hostname, report), nodeLabels };
}
