import { oneLine } from '../diagnoses/diagnosis.ts';
import type { Journal } from '../engine/journal.ts';
import { type State, stepWarnings } from '../engine/state.ts';
import { postNodeEvent } from '../kubernetes/resources.ts';
import { clusterApi } from '../node/credentials.ts';
import type { Senses } from '../node/machine.ts';
import { profileOf } from '../node/profile.ts';
import type { Scope } from '../system/command.ts';
import { errorMessage } from '../system/errors.ts';
import { redact } from '../system/redact.ts';

type News = { key: string; reason: string; message: string };

const longestLine = 600;

/** Tells the console and the cluster of each kind of trouble once. The state remembers which, across restarts. */
export class Announcer {
  readonly #journal: Journal;
  readonly #senses: Senses & Scope;
  readonly #posts: Promise<void>[] = [];

  constructor(journal: Journal, senses: Senses & Scope) {
    this.#journal = journal;
    this.#senses = senses;
  }

  announce(): void {
    const journal = this.#journal;
    for (const { key, reason, message } of newsOf(journal.state)) {
      if (journal.state.announced.includes(key)) continue;
      journal.update({ announced: [...journal.state.announced, key] });
      const line = redact(message).slice(0, longestLine);
      process.stderr.write(`bootstrapctl: ${line}\n`);
      // With a duplicate name, the Node belongs to another machine.
      const node = key.endsWith('duplicate-name') ? undefined : journal.state.node?.name;
      if (node) this.#posts.push(this.#postEvent(node, reason, line));
    }
  }

  async allSent(): Promise<void> {
    await Promise.all(this.#posts.splice(0));
  }

  async #postEvent(node: string, reason: string, message: string): Promise<void> {
    try {
      // A bootstrap token may not post Events, so only the credentials on disk matter, and not the user-data.
      const api = await clusterApi({ ...this.#senses, profile: profileOf(this.#senses) });
      if (api) await postNodeEvent(api, node, reason, message);
    } catch (error) {
      this.#senses.log.debug(`No Event was recorded: ${errorMessage(error)}`);
    }
  }
}

function newsOf({ state, diagnosis, fallback, steps }: State): News[] {
  const news: News[] = [];
  if (diagnosis && (state === 'blocked' || state === 'failed')) {
    const reason = state === 'blocked' ? 'BootstrapBlocked' : 'BootstrapFailed';
    news.push({ key: `${state} ${diagnosis.id}`, reason, message: `${state}: ${oneLine(diagnosis)}` });
  }
  if (fallback) {
    const message = `fallback: finishing the join with --skip-phases. ${fallback.evidence.replace(/\s*\n\s*/g, ' | ')}`;
    news.push({ key: 'fallback', reason: 'BootstrapFallback', message });
  }
  for (const warning of stepWarnings({ steps })) {
    news.push({ key: `warning ${warning.id}`, reason: 'BootstrapWarning', message: `warning: ${oneLine(warning)}` });
  }
  return news;
}
