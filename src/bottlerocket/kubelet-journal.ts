import { joinContinuations, messageOf, shortened } from './klog.ts';

/** `message` is whole, for matching. `quote` is short, for showing. */
export type KubeletError = { message: string; quote: string; isFatal: boolean };

/** The kubelet's last words, or those of a command that systemd runs before it. */
const fatal =
  /^F\d{4} |^(?:[Ee]rror|panic|fatal error|ctr): |^E\d{4} .*"(?:command failed|Failed to (?:start|run|initialize) (?:[Kk]ubelet|ContainerManager|cAdvisor|internal modules))/;
/** When the kubelet is killed or cannot be started, only systemd says why. */
const fromSystemd =
  /^kubelet\.service: (?:Main process exited, code=(?:killed|dumped)|Failed (?:at step|to (?:load|locate|run))|A process of this unit has been killed|.* timed out)/;
/** The kubelet refuses some pods with less than an error. */
const refusedPod = /^[IW]\d{4} .*(?:Predicate failed on Pod|Failed to admit pod|Pod admission denied)/;
/** Some kubelets print a container's whole spec, with the values of its variables. */
const containerSpec = /&Container\{.*\}(?= start failed in pod)|&Container\{.*/;
/** What follows the error in a line about a pod only names that pod again. */
const podFields = /(?: (?:pod|podUID|logger)=\S+)+$/;

/** The errors in the kubelet's journal, oldest first. */
export function errorsIn(journal: string): KubeletError[] {
  return joinContinuations(journal.split('\n')).flatMap((entry) => {
    const isFatal = fatal.test(entry) || fromSystemd.test(entry);
    if (!isFatal && !/^E\d{4} /.test(entry) && !refusedPod.test(entry)) return [];
    const message = messageOf(entry).replace(containerSpec, '(spec left out)');
    return {
      message,
      isFatal,
      get quote() {
        return shortened(message.replace(podFields, ''));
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
