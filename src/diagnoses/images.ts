import { runIn } from './commands.ts';

export const imageDiagnoses = {
  'image-not-pulled': {
    meaning: "The host's kubelet has not pulled an image that this node needs, and has logged no error that is known.",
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
  'image-not-found': {
    meaning: 'The registry answers, but does not have this image for this machine.',
    cure: "Copy the image to the registry or its mirror, or correct its name and tag in the cluster's configuration. The kubelet keeps trying.",
  },
  'image-name-invalid': {
    meaning: "The image's name is not a valid reference.",
    cure: "Correct the repository or the tag in the cluster's configuration, then replace the machine.",
  },
  'registry-untrusted': {
    meaning: "The host does not accept the registry's certificate.",
    cure: "Give the host the registry's CA: caCertContent in the cluster's registryMirrorConfiguration, which fills settings.pki.",
  },
  'registry-name-unresolved': {
    meaning: "The host cannot look up the registry's name.",
    cure: "Add the name to DNS, or correct this machine's name servers. A machine with no way out needs a registry mirror or a proxy.",
    run: runIn('host', 'cat /etc/resolv.conf'),
  },
  'registry-unreachable': {
    meaning: 'No connection can be made to the registry, or it breaks off.',
    cure: 'Open the route and firewall from this machine to the address that is quoted, and check that the registry runs there.',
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
    run: runIn('host', 'df -h /var/lib/containerd'),
  },
};
