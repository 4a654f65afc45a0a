export const imageDiagnoses = {
  'image-not-pulled': {
    meaning:
      "The host's kubelet has not pulled an image that this node needs. If its registry cannot be reached or lacks the image, the report says so and has a cure of its own.",
    cure: 'A large image on a slow link needs time: raise image-pull-timeout if the wait runs out. Correct any error that is quoted.',
    isSymptom: true,
  },
  'pause-image-not-pulled': {
    meaning: 'The pause image cannot be pulled. Every pod needs it, so none can start.',
    cure: 'Make the pause image available to this machine. The kubelet keeps trying.',
  },
  'registry-login-needed': {
    meaning: 'The registry refuses the pull: it wants a login, or does not accept the one that it got.',
    cure: "Give the host a login that may read this repository: authenticate in the cluster's registryMirrorConfiguration, which fills settings.container-registry.credentials. Some registries also refuse a repository that does not exist.",
  },
  'image-name-invalid': {
    meaning: "The image's name is not a valid reference.",
    cure: "Correct the repository or the tag in the cluster's configuration, then replace the machine.",
  },
  'registry-untrusted': {
    meaning: "The host does not accept the registry's certificate.",
    cure: "Give the host the registry's CA: caCertContent in the cluster's registryMirrorConfiguration, which fills settings.pki.",
  },
  'registry-proxy-failing': {
    meaning: "The host's proxy cannot be reached, or does not let the pull through.",
    cure: "Correct the proxy's address, login or rules, or add the registry to noProxy in the cluster's proxyConfiguration.",
  },
  'registry-rate-limited': {
    meaning: 'The registry limits how often this address or login may pull.',
    cure: 'Wait for the limit to pass; the kubelet keeps trying. A login or a registry mirror avoids the limit.',
  },
  'registry-failing': {
    meaning: 'The registry answers with an error of its own, or with something that is not the image.',
    cure: 'Repair the registry, or the mirror or load balancer in front of it. Its own log says more. The kubelet keeps trying.',
  },
  'image-store-full': {
    meaning: 'The image cannot be stored, because the data disk is full or read-only.',
    cure: 'Free room on the data disk, or replace the machine with one whose disk is larger and sound.',
    action: { kind: 'show-image-disk' },
  },
} as const;
