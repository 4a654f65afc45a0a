import { DiagnosedError, diagnose } from '../../../diagnoses/diagnosis.ts';
import { minorOf } from '../../../kubernetes/resources.ts';
import { assertUsableImage } from '../../bundles/image.ts';
import type { ClusterNode } from '../objects.ts';
import type { NodePod } from './node-pod.ts';

const nodeMinor = (node: ClusterNode): number => minorOf(node.status.nodeInfo.kubeletVersion);

/** What the name alone shows, before anything is started. */
export function assertImageName(image: string, node: ClusterNode): void {
  try {
    assertUsableImage(`1.${nodeMinor(node)}`, image);
  } catch (cause) {
    if (!(cause instanceof DiagnosedError)) throw cause;
    const { id, seen } = cause.diagnosis;
    const ours = id === 'bundles-image-other-minor' ? 'image-other-minor' : 'image-unusable';
    throw new DiagnosedError(diagnose(ours, seen), { cause });
  }
}

/** A tag can say anything, so the kubeadm inside the image is asked. Returns its version. */
export async function assertImageFits(pod: NodePod, image: string, node: ClusterNode): Promise<string> {
  const { stdout } = await pod.ask(['bootstrapctl', '--version']);
  const kubeadm = /^kubeadm (v\S+)/m.exec(stdout)?.[1];
  if (!kubeadm) throw new DiagnosedError(diagnose('image-unusable', `The kubeadm in ${image} gave no version.`));
  if (minorOf(kubeadm) === nodeMinor(node)) return kubeadm;
  const seen = `${image} has kubeadm ${kubeadm}, but ${node.metadata.name} runs Kubernetes 1.${nodeMinor(node)}.`;
  throw new DiagnosedError(diagnose('image-other-minor', seen));
}
