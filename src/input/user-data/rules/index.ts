// Copies of other programs' rules, for `validate` and `doctor`. A run does not load them: there the programs decide.
import { type ReadResult, type Rules, readUserData } from '../read.ts';
import { checkHostSettings } from './bottlerocket.ts';
import { checkKubeadmConfig } from './kubeadm.ts';

export const otherProgramsRules: Rules = (documents, userData) => {
  const becomesNode = userData !== undefined && !userData.role.startsWith('Etcdadm');
  for (const [kind, document] of documents) {
    if (kind === 'TOML') checkHostSettings(document, becomesNode);
    else checkKubeadmConfig(document, kind);
  }
};

/** On a node, a broken rule is only a warning: the real program's version may allow more than our copy does. */
export function readWithRulesAsWarnings(bytes: Buffer, hostname: string): ReadResult {
  const result = readUserData(bytes, hostname);
  if (!result.ok) return result;
  const strict = readUserData(bytes, hostname, otherProgramsRules);
  return { ...result, warnings: [...(strict.ok ? [] : strict.problems), ...(strict.warnings ?? [])] };
}
