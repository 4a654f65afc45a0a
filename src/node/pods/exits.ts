import { type ContainerLog, lastLines, lastWords } from '../../bottlerocket/pod-logs.ts';
import { thenRetry } from '../../diagnoses/catalogue/wording.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { isOwnPod } from '../../redaction/own-pods.ts';
import { diskErrors } from '../../system/errors.ts';
import type { FileReader } from '../../system/files.ts';

/** A panic prints every goroutine after its reason. */
const searchedLines = 2000;

/** By the program's last words. The first match wins. */
const cures: [RegExp, string][] = [
  [
    /address already in use/,
    'Another program on this machine listens on that port. Stop it, or move it to another port.',
  ],
  [
    /cannot assign requested address/,
    'This machine does not have the address that the pod listens on. Give it that address.',
  ],
  [
    /unknown (?:shorthand )?flag|flag provided but not defined|invalid (?:argument|(?:boolean )?value)|feature gate|unknown admission plugin/,
    `The program refuses the flag that is quoted. Correct it in the cluster spec, and in the extraArgs of the kubeadm-config ConfigMap, which a joining node reads. ${thenRetry}`,
  ],
  [
    /no such file or directory/,
    "The pod cannot see the file that is quoted. Deliver it with the user-data's files, and mount it with extraVolumes.",
  ],
  [
    /Error creating leases|error creating storage factory/,
    'The API server cannot use etcd. Check that etcd runs, that port 2379 is open to this machine, and that etcd accepts its client certificate.',
  ],
];

/** Unlike a full disk under our own writes, this does not stop the step's clock, so the run may have failed meanwhile. */
export function podLacksRoom(seen: string): Diagnosis {
  return diagnose('disk-full', seen, {
    cure: 'Free or add space on that disk. The kubelet keeps trying to start the pod.',
  });
}

/** `logs` are the pod's, newest first. Undefined if all of them are empty. */
export function explainExit(files: FileReader, key: string, logs: ContainerLog[]): Diagnosis | undefined {
  const endings = logs.slice(0, 2).map((log) => ({ ...log, ...lastWords(lastLines(files, log, searchedLines)) }));
  // The newest log may be that of a start which has not failed yet.
  const ending = endings.find(({ fatal }) => fatal) ?? endings.find(({ quotes }) => quotes.length > 0);
  if (!ending) return undefined;
  const summary = `${key} keeps exiting (restarts: ${logs[0]?.restarts}).`;
  const excerpt = [ending.fatal ? 'It exits with:' : 'Its log ends:', ...ending.quotes].join('\n');
  const cause = causeOf(ending.fatal ?? ending.quotes.at(-1) ?? '', summary);
  return isOwnPod(key, ending.container) ? { ...cause, seen: `${summary} ${excerpt}` } : { ...cause, excerpt };
}

function causeOf(words: string, seen: string): Diagnosis {
  if (diskErrors.full.test(words)) return podLacksRoom(seen);
  const [, cure] = cures.find(([pattern]) => pattern.test(words)) ?? [];
  return diagnose('static-pod-crashing', seen, cure ? { cure } : {});
}
