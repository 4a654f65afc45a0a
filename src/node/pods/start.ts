import { type KubeletError, mentionsName } from '../../bottlerocket/kubelet-journal.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import { type Details, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { parsePod } from '../../kubernetes/manifest.ts';
import { diskErrors } from '../../system/errors.ts';
import { nodeName } from '../identity/name.ts';
import { askKubelet, kubeletExit } from '../kubelet/exits.ts';
import type { Machine } from '../machine.ts';
import { podLacksRoom } from './exits.ts';
import { pullFailure } from './pull-errors.ts';

/** By the kubelet's words about the pod. The first match wins. */
const obstacles: [RegExp, Details][] = [
  [
    /process (?:config|manifest) file/,
    { cure: "The kubelet refuses the pod's manifest. Correct it where the user-data is made." },
  ],
  [
    /MountVolume/,
    {
      cure: "The pod mounts a path that this machine lacks. Deliver it with the user-data's files, or correct the volume's path or type.",
    },
  ],
  [
    /Predicate failed|Failed to admit pod|Pod admission denied/,
    {
      cure: 'The kubelet does not admit the pod. Give the machine more of what is quoted, or have the pod ask for less.',
    },
  ],
  [
    /executable file not found|exec format error/,
    { cure: "The pod's image cannot run its command. Check that it is the right image, for this processor." },
  ],
  [
    /CreatePodSandbox|CreateContainer|RunContainerError|network is not ready/,
    {
      cure: 'containerd cannot set the pod up. Correct what the error names; its journal says more.',
      action: { kind: 'show-containerd-journal' },
    },
  ],
];

/** Why the kubelet has no container running for this static pod, if its state or its journal says. */
export async function whyNotStarted(machine: Machine, key: string): Promise<Diagnosis | undefined> {
  const [{ unit, errors }, node] = await Promise.all([askKubelet(machine), nodeName(machine)]);
  const exit = unit && kubeletExit(machine.files, unit, errors);
  if (exit) return exit;

  const pod = parsePod(renderedManifest(machine.files, key));
  const names = new Set([`${pod?.metadata.name}-${node}`, `static-pods/${key}`]);
  const latest = latestObstacle(errors.filter((error) => isAbout(error, names)));
  if (!latest) return undefined;
  if (/ErrImage|ImagePull|InvalidImageName|sandbox image/.test(latest.message)) {
    const images = pod?.spec.containers.map(({ image }) => image) ?? [];
    const failure = images.map((image) => pullFailure(errors, image)).find(Boolean);
    if (failure) return failure;
  }
  const seen = `The kubelet cannot start ${key}:\n${latest.quote}`;
  if (diskErrors.full.test(latest.message)) return podLacksRoom(seen);
  const [, details] = obstacles.find(([pattern]) => pattern.test(latest.message)) ?? [];
  return details && diagnose('static-pod-not-started', seen, details);
}

/** A back-off shows that the image is there and a container was made. Only a failure to run that one still counts. */
function latestObstacle(errors: KubeletError[]): KubeletError | undefined {
  const latest = errors.findLast(({ message }) => !message.includes('CrashLoopBackOff'));
  const isSuperseded = latest !== errors.at(-1) && !latest?.message.includes('RunContainerError');
  return isSuperseded ? undefined : latest;
}

/** An error about the pod's mirror or its Events does not keep it from running. */
function isAbout({ message }: KubeletError, names: Set<string>): boolean {
  const mentions = [...names].some((name) => mentionsName(message, name));
  return mentions && !/mirror pod|Unable to write event|Server rejected event/.test(message);
}
