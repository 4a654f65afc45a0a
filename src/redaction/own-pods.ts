// We know what the control plane's programs log. Any other program may print a secret under no name at all.

export const ownPodNames = /etcd|kube-(?:apiserver|controller-manager|scheduler|vip)/;

const ownPod = new RegExp(`^(?:${ownPodNames.source})$`);

/** A container that a patch has added to one of our pods is not ours. */
export function isOwnPod(key: string, container = key): boolean {
  return ownPod.test(key) && container === key;
}
