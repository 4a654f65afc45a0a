export const hostDiagnoses = {
  'not-superpowered': {
    meaning: "The container cannot see or write the host's file system.",
    cure: 'Run it as a Bottlerocket host container with superpowered = true.',
  },
  'disk-full': {
    meaning: 'A disk that the node needs has no room left.',
    cure: 'Free or add space on that disk. The run then goes on by itself.',
    retryAfter: 3,
  },
  'disk-read-only': {
    meaning: 'A disk that the node needs is read-only. The kernel makes it so after errors.',
    cure: "Repair the machine's storage and reboot it, or replace the machine. The kernel's log names the error.",
    retryAfter: 3,
  },
  'settings-api-unavailable': {
    meaning: "Bottlerocket's settings API refuses or does not answer.",
    cure: "Check apiserver.service in the host's journal. The run goes on when it answers.",
    patience: 3,
  },
  'settings-not-rendered': {
    meaning: "Bottlerocket's API accepted a write, but the host's files did not change.",
    cure: "Look for errors of thar-be-settings and static-pods in the host's journal. The write is repeated until it shows.",
  },
  'kubelet-down': {
    meaning: "The host's kubelet is not running.",
    cure: 'Correct what its last errors name.',
  },
  'kubelet-no-ca': {
    meaning: 'The kubelet cannot start: its CA file is empty, as api-server and cluster-certificate are not set.',
    cure: 'Bottlerocket ignores all of a user-data that has one bad value. Check it with `bootstrapctl validate`, then replace the machine or set both with `apiclient set`.',
  },
  'static-pod-crashing': {
    meaning: 'A static pod keeps exiting.',
    cure: 'Correct what the last lines of its log name. The kubelet keeps restarting it.',
  },
  'static-pod-unhealthy': {
    meaning: 'A static pod has not started, or does not pass its own probe.',
    cure: "See its log and the kubelet's errors; `bootstrapctl doctor` shows both.",
  },
  'key-conflict': {
    meaning: 'The node holds a valid key pair, and the user-data has a different one for the same place.',
    cure: "A valid pair is never overwritten. If the user-data's is the right one, move the node's away or replace the machine.",
  },
  'unknown-owner': {
    meaning: 'A file of the user-data names an owner that the image does not know.',
    cure: 'Use root:root or numeric IDs.',
  },
  'command-failed': {
    meaning: 'A command failed in every attempt.',
    cure: 'Correct what its output names, then run `bootstrapctl retry`. `bootstrapctl logs` has all of the output.',
  },
  'step-timed-out': {
    meaning: 'What a step waited for did not happen in time.',
    cure: 'Find the cause with `bootstrapctl doctor`, or raise the timeout in config.yaml; then run `bootstrapctl retry`.',
  },
  'step-failed': {
    meaning: 'A step or a check met an error that has no diagnosis of its own.',
    cure: 'Correct what the error names, then run `bootstrapctl retry`.',
  },
  'state-too-new': {
    meaning: 'state.json was written in a format of a later release.',
    cure: "Set the container's source back to the later image.",
  },
};
