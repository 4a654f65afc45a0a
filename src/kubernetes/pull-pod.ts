import { createHash } from 'node:crypto';

/** These programs are known to print their version and exit. */
const versioned = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

/** A pod that only makes the kubelet pull the images of the pod under `key`. Its name tells which those are. */
export function pullPod(key: string, images: string[]): string {
  const digest = createHash('sha256')
    .update([key, ...images].join())
    .digest('hex');
  // Any other image gets a command that does not exist, so that nothing of it runs.
  const command = versioned.includes(key) && images.length === 1 ? [key, '--version'] : ['/only-pulled'];
  const spec = {
    hostNetwork: true,
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 1,
    containers: images.map((image, index) => ({
      name: `pull-${index}`,
      image,
      imagePullPolicy: 'IfNotPresent',
      command,
    })),
  };
  const metadata = { name: `image-pull-${digest.slice(0, 8)}`, namespace: 'kube-system' };
  return `${JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata, spec }, undefined, 2)}\n`;
}

/** Earlier releases named theirs `etcd-pull-`. */
export function isPullPod(text: string | undefined): boolean {
  return /"name": "(?:image|etcd)-pull-[0-9a-f]{8}"/.test(text ?? '');
}

/** Whether there is a manifest, and it is not one of our pull pods. */
export function isRealManifest(text: string | undefined): boolean {
  return text !== undefined && !isPullPod(text);
}
