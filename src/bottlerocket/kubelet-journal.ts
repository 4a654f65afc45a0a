import { redactQuoted } from '../redaction/quoted.ts';
import { shortened } from '../system/errors.ts';
import { ageOf, joinContinuations, messageOf } from './klog.ts';

/** `message` is whole, and only for matching. `quote` is short and redacted, for showing. `age` is in milliseconds. */
export type KubeletError = { message: string; quote: string; isFatal: boolean; age: number };

/** The kubelet's last words, or those of a command that systemd runs before it. */
const fatal =
  /^F\d{4} |^(?:[Ee]rror|panic|fatal error|ctr): |^E\d{4} .*"(?:command failed|Failed to (?:start|run|initialize) (?:[Kk]ubelet|ContainerManager|cAdvisor|internal modules))/;
/** When the kubelet is killed or cannot be started, only systemd says why. */
const fromSystemd =
  /^kubelet\.service: (?:Main process exited, code=(?:killed|dumped)|Failed (?:at step|to (?:load|locate|run))|A process of this unit has been killed|.* timed out)/;
/** The kubelet refuses some pods with less than an error. */
const refusedPod = /^[IW]\d{4} .*(?:Predicate failed on Pod|Failed to admit pod|Pod admission denied)/;
/** The wrappers and lists that say nothing of the cause, and would crowd it out. */
const padding = [
  /(?: (?:pod|podUID|logger)=\S+)+$/,
  /&Container\{\S*\} /,
  /Error syncing pod, skipping err=/,
  /rpc error: code = \w+ desc = /g,
  /failed to (?:pull image|pull and unpack image|resolve (?:reference|image)) \S+: (?=.*(?:failed to (?:pull|resolve)))/g,
  /(?:for|Failed to create sandbox for pod) \S+\([0-9a-f]{32}\):? /g,
  /(?<=specifically allowed set) \(.*?\)/,
];

/** The errors in the kubelet's journal, oldest first. */
export function errorsIn(journal: string): KubeletError[] {
  return joinContinuations(journal.split('\n')).flatMap((entry) => {
    const isFatal = fatal.test(entry) || fromSystemd.test(entry);
    if (!isFatal && !/^E\d{4} /.test(entry) && !refusedPod.test(entry)) return [];
    const message = messageOf(entry);
    return {
      message,
      isFatal,
      age: ageOf(entry),
      get quote() {
        const shown = messageOf(redactQuoted(entry));
        return shortened(padding.reduce((text, pattern) => text.replace(pattern, ''), shown));
      },
    };
  });
}

/** The quotes of the latest distinct errors, oldest first. */
export function latestQuotes(errors: KubeletError[], count: number): string[] {
  const latestFirst = errors.slice(-10 * count).reverse();
  const distinct = new Set(latestFirst.map(({ quote }) => quote));
  return [...distinct].slice(0, count).reverse();
}

/** Whether the message has this name, and not merely a longer one that begins with it. */
export function mentionsName(message: string, name: string): boolean {
  const [, ...endings] = message.split(name);
  return endings.some((ending) => !/^[a-zA-Z0-9./-]/.test(ending));
}
