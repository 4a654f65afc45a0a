import { sideBySide } from '../engine/step.ts';
import { files } from '../steps/files.ts';
import { images, startPulls } from '../steps/images.ts';
import { addons, bootstrapToken, uploadConfig } from '../steps/init-cluster.ts';
import { certs, kubeconfigs, manifests } from '../steps/init-files.ts';
import { kubelet } from '../steps/kubelet.ts';
import { kubeletCertificate } from '../steps/kubelet-certificate.ts';
import { kubeletStart } from '../steps/kubelet-start.ts';
import { markControlPlane } from '../steps/mark-control-plane.ts';
import { prerequisites } from '../steps/prerequisites.ts';
import { controllerPods, firstStaticPods } from '../steps/static-pods.ts';
import { waitApiServer, waitControlPlane } from '../steps/wait-control-plane.ts';
import type { Role } from './role.ts';

export const controlPlaneInit: Role = {
  plan: [
    files,
    prerequisites,
    sideBySide(certs, [kubeconfigs, manifests], startPulls),
    images,
    firstStaticPods,
    sideBySide(waitApiServer, kubeletStart),
    sideBySide([controllerPods, waitControlPlane], bootstrapToken),
    kubeletCertificate,
    sideBySide([kubelet, sideBySide(uploadConfig, markControlPlane)], addons),
  ],
};
