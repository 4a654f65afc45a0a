import { clusterApi } from '../checks/cluster-access.ts';
import type { Machine } from '../checks/machine.ts';
import { oneLine } from '../diagnoses/diagnosis.ts';
import type { Journal } from '../engine/journal.ts';
import type { State } from '../engine/state.ts';
import { postNodeEvent } from '../kubernetes/resources.ts';
import { errorMessage } from '../system/errors.ts';
import { redact } from '../system/redact.ts';

type News = { key: string; reason: string; message: string };

const longestLine = 600;

function newsOf({ state, diagnosis, fallback }: State): News[] {
  const news: News[] = [];
  if (diagnosis && (state === 'blocked' || state === 'failed')) {
    const reason = state === 'blocked' ? 'BootstrapBlocked' : 'BootstrapFailed';
    news.push({ key: `${state} ${diagnosis.id}`, reason, message: `${state}: ${oneLine(diagnosis)}` });
  }
  if (fallback) {
    const message = `fallback: finishing the join with --skip-phases. ${fallback.evidence.replace(/\s*\n\s*/g, ' | ')}`;
    news.push({ key: 'fallback', reason: 'BootstrapFallback', message });
  }
  return news;
}

/** Tells the console and the cluster of each kind of trouble once. The state remembers which, across restarts. */
export function announce(journal: Journal, machine: Machine): void {
  for (const { key, reason, message } of newsOf(journal.state)) {
    if (journal.state.announced.includes(key)) continue;
    journal.update({ announced: [...journal.state.announced, key] });
    const line = redact(message).slice(0, longestLine);
    process.stderr.write(`bootstrapctl: ${line}\n`);
    // The Node of that name is not ours to hang an Event on.
    const node = key.endsWith('duplicate-name') ? undefined : journal.state.node?.name;
    if (!node) continue;
    pending.push(
      clusterApi(machine)
        .then((api) => (api && !api.token ? postNodeEvent(api, node, reason, line) : undefined))
        .catch((error: unknown) => machine.log.debug(`No Event was recorded: ${errorMessage(error)}`)),
    );
  }
}

const pending: Promise<void>[] = [];

export async function announcementsSent(): Promise<void> {
  await Promise.all(pending.splice(0));
}
