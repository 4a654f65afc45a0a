import { persistentPaths } from '../bottlerocket/paths.ts';
import { DiagnosedError } from '../diagnoses/diagnosis.ts';
import type { Assignment } from '../input/settings/edit.ts';
import { isBootstrapToken, tokenId } from '../input/user-data/token.ts';
import { saveNewToken } from '../node/new-token.ts';
import { tellRun } from '../run/control-socket.ts';
import { readStatus, type Status } from '../run/status.ts';
import { FileReader, FileWriter } from '../system/files.ts';
import { redactedJson } from '../system/redact.ts';
import { complain, describeDiagnosis, exitCodes, print, printJson, wrap } from './output.ts';

type Options = { tokenStdin?: boolean; newToken?: boolean; set?: string[]; json?: boolean };
type Changes = { token?: string; assignments: Assignment[] };
type Outcome = { retried: boolean; was?: Status['state']; tokenId?: string; set?: Assignment[] };

const loadChanges = () => import('./retry-changes.ts');

export async function retry({ tokenStdin, newToken, set, json }: Options): Promise<number> {
  const { assignments = [], problems = [] } = set ? (await loadChanges()).parseAssignments(set) : {};
  for (const { seen, cure } of problems) complain(`--set name=value: ${seen} ${cure} Nothing was changed.`);
  if (problems.length > 0) return exitCodes.usage;
  const token = tokenStdin ? await readFirstLine() : undefined;
  if (token !== undefined && !isBootstrapToken(token)) {
    complain('Standard input holds no bootstrap token (6 letters or digits, a dot, then 16). Nothing was changed.');
    return exitCodes.usage;
  }
  const found = await readStatus();
  const status = typeof found === 'string' ? undefined : found;
  const outcome: Outcome = { retried: false, was: status?.state };
  try {
    if (outcome.was !== 'succeeded') {
      Object.assign(outcome, await save({ token, assignments }, newToken));
      outcome.retried = await tellRun(persistentPaths.socket, 'retry');
    }
  } catch (error) {
    if (!(error instanceof DiagnosedError)) throw error;
    const diagnosis = JSON.parse(redactedJson(error.diagnosis));
    if (json) printJson({ ...outcome, diagnosis });
    else print(['Nothing was changed.', '', ...describeDiagnosis(diagnosis)]);
    return exitCodes.problem;
  }
  if (json) printJson(outcome);
  else print(describeOutcome(outcome, status).flatMap((sentence) => wrap('', sentence)));
  return outcome.retried || outcome.was === 'succeeded' ? exitCodes.fine : exitCodes.problem;
}

/** Whatever can be refused comes before the first write. */
async function save({ token: given, assignments }: Changes, makesToken = false): Promise<Partial<Outcome>> {
  const files = new FileReader();
  const disk = new FileWriter();
  const config = assignments.length > 0 && (await loadChanges()).editedConfig(files, assignments);
  const token = makesToken ? await (await loadChanges()).newToken() : given;
  if (config) disk.write(persistentPaths.config, config);
  if (token) saveNewToken(files, disk, token);
  return { tokenId: token && tokenId(token), set: config ? assignments : undefined };
}

function describeOutcome({ retried, was, tokenId: id, set = [] }: Outcome, status?: Status): string[] {
  if (was === 'succeeded') return ['This node is finished; there is nothing to retry.'];
  const settings = set.map(({ name, value }) => {
    const hasFlag = status?.overrides.some((override) => override.name === name && override.source === 'flag');
    return `config.yaml now has ${name}: ${value}${hasFlag ? `, but this run's --${name} comes before it` : ''}.`;
  });
  const next = retried
    ? 'Starting over, with the settings read again. Follow it with `bootstrapctl status --watch`.'
    : 'No run is alive. The host starts one within 45 seconds, if the container is enabled.';
  return [...settings, id ? `Token ${id} is saved. ${next}` : next];
}

/** A line, so that a token pasted at a terminal needs no end-of-file. */
async function readFirstLine(): Promise<string> {
  let text = '';
  for await (const chunk of process.stdin) {
    text += chunk;
    if (text.trimStart().includes('\n') || text.length > 1024) break;
  }
  return text.trim().split(/\r?\n/)[0]?.trim() ?? '';
}
