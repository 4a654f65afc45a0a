import { type KubeletError, mentionsName } from '../../bottlerocket/kubelet-service.ts';
import { type ContainerLog, lastLines, lastWords } from '../../bottlerocket/pod-logs.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import { thenRetry } from '../../diagnoses/catalogue/wording.ts';
import { type Details, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { parsePod } from '../../kubernetes/manifest.ts';
import { isOwnPod } from '../../redaction/own-pods.ts';
import { diskErrors, firstMatch } from '../../system/errors.ts';
import type { FileReader } from '../../system/files.ts';
import { askKubelet } from '../kubelet/exits.ts';
import { type Machine, nodeName } from '../machine.ts';
import { pullFailure } from './pull-errors.ts';

/** By the kubelet's words about the pod. */
const obstacles: (Details & { pattern: RegExp })[] = [
  {
    pattern: /process (?:config|manifest) file/,
    cure: "The kubelet refuses the pod's manifest. Correct it where the user-data is made.",
  },
  {
    pattern: /MountVolume/,
    cure: "The pod mounts a path that this machine lacks. Deliver it with the user-data's files, or correct the volume's path or type.",
  },
  {
    pattern: /Predicate failed|Failed to admit pod|Pod admission denied/,
    cure: 'The kubelet does not admit the pod. Give the machine more of what is quoted, or have the pod ask for less.',
  },
  {
    pattern: /executable file not found|exec format error/,
    cure: "The pod's image cannot run its command. Check that it is the right image, for this processor.",
  },
  {
    pattern: /CreatePodSandbox|CreateContainer|RunContainerError|network is not ready/,
    cure: 'containerd cannot set the pod up. Correct what the error names; its journal says more.',
    action: { kind: 'show-containerd-journal' },
  },
];

/** Why the kubelet has no container running for this static pod, if its state or its journal says. */
export async function whyNotStarted(machine: Machine, key: string): Promise<Diagnosis | undefined> {
  const [{ errors, exit }, node] = await Promise.all([askKubelet(machine), nodeName(machine)]);
  if (exit) return exit;

  const pod = parsePod(renderedManifest(machine.files, key));
  const names = [`${pod?.metadata.name}-${node}`, `static-pods/${key}`];
  const latest = latestObstacle(errors.filter((error) => isAbout(error, names)));
  if (!latest) return undefined;
  if (/ErrImage|ImagePull|InvalidImageName|sandbox image/.test(latest.message)) {
    const images = pod?.spec.containers.map(({ image }) => image) ?? [];
    const failure = images.map((image) => pullFailure(errors, image)).find(Boolean);
    if (failure) return failure;
  }
  const seen = `The kubelet cannot start ${key}:\n${latest.quote}`;
  if (diskErrors.full.test(latest.message)) return podLacksRoom(seen);
  const details = firstMatch(obstacles, latest.message);
  return details && diagnose('static-pod-not-started', seen, details);
}

/** A back-off shows that the image is there and a container was made. Only a failure to run that one still counts. */
function latestObstacle(errors: KubeletError[]): KubeletError | undefined {
  const latest = errors.findLast(({ message }) => !message.includes('CrashLoopBackOff'));
  const isSuperseded = latest !== errors.at(-1) && !latest?.message.includes('RunContainerError');
  return isSuperseded ? undefined : latest;
}

/** An error about the pod's mirror or its Events does not keep it from running. */
function isAbout({ message }: KubeletError, names: string[]): boolean {
  const mentions = names.some((name) => mentionsName(message, name));
  return mentions && !/mirror pod|Unable to write event|Server rejected event/.test(message);
}

/** A panic prints every goroutine after its reason. */
const searchedLines = 2000;

/** By the program's last words. */
const exitCures: (Details & { pattern: RegExp })[] = [
  {
    pattern: /address already in use/,
    cure: 'Another program on this machine listens on that port. Stop it, or move it to another port.',
  },
  {
    pattern: /cannot assign requested address/,
    cure: 'This machine does not have the address that the pod listens on. Give it that address.',
  },
  {
    pattern:
      /unknown (?:shorthand )?flag|flag provided but not defined|invalid (?:argument|(?:boolean )?value)|feature gate|unknown admission plugin/,
    cure: `The program refuses the flag that is quoted. Correct it in the cluster spec, and in the extraArgs of the kubeadm-config ConfigMap, which a joining node reads. ${thenRetry}`,
  },
  {
    pattern: /no such file or directory/,
    cure: "The pod cannot see the file that is quoted. Deliver it with the user-data's files, and mount it with extraVolumes.",
  },
  {
    pattern: /Error creating leases|error creating storage factory/,
    cure: 'The API server cannot use etcd. Check that etcd runs, that port 2379 is open to this machine, and that etcd accepts its client certificate.',
  },
];

/** A pod without room does not stop the step's clock, so the run may have failed. The kubelet goes on regardless. */
function podLacksRoom(seen: string): Diagnosis {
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
  const words = ending.fatal ?? ending.quotes.at(-1) ?? '';
  const cause = diskErrors.full.test(words)
    ? podLacksRoom(summary)
    : diagnose('static-pod-crashing', summary, firstMatch(exitCures, words));
  return isOwnPod(key, ending.container) ? { ...cause, seen: `${summary} ${excerpt}` } : { ...cause, excerpt };
}
