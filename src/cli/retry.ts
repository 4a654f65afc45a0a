import { persistentPaths } from '../bottlerocket/paths.ts';
import { isBootstrapToken, tokenId } from '../input/user-data/token.ts';
import { saveNewToken } from '../node/new-token.ts';
import { tellRun } from '../run/control-socket.ts';
import { readStatus } from '../run/status.ts';
import { FileReader, FileWriter } from '../system/files.ts';
import { complain, exitCodes, print, printJson, wrap } from './output.ts';

export async function retry({ tokenStdin, json }: { tokenStdin?: boolean; json?: boolean }): Promise<number> {
  const token = tokenStdin ? await readFirstLine() : undefined;
  if (token !== undefined && !isBootstrapToken(token)) {
    complain('Standard input holds no bootstrap token (6 letters or digits, a dot, then 16). Nothing was changed.');
    return exitCodes.usage;
  }
  const status = await readStatus();
  const was = typeof status === 'string' ? undefined : status.state;
  const saved = was === 'succeeded' ? undefined : token;
  if (saved) saveNewToken(new FileReader(), new FileWriter(), saved);
  const retried = was !== 'succeeded' && (await tellRun(persistentPaths.socket, 'retry'));

  let message = 'No run is alive. The host starts one within 45 seconds, if the container is enabled.';
  if (retried) message = 'Starting over, with the settings read again. Follow it with `bootstrapctl status --watch`.';
  if (was === 'succeeded') message = 'This node is finished; there is nothing to retry.';
  if (json) printJson({ retried, was, tokenId: saved && tokenId(saved) });
  else print(wrap('', saved ? `Token ${tokenId(saved)} is saved. ${message}` : message));
  return retried || was === 'succeeded' ? exitCodes.fine : exitCodes.problem;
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
