import { giveKubeletCredential, kubeletCredential } from '../bottlerocket/kubelet.ts';
import { act, done } from '../engine/step.ts';
import { readKubeconfig, readManifest } from '../kubeadm/outputs.ts';
import { flagOf, parsePod } from '../kubernetes/manifest.ts';
import type { BootstrapStep } from './context.ts';

/**
 * The first kubelet starts with the certificate that kubeadm made for it, as it does on other systems. Asking for one
 * would mean waiting until the controller manager has started every controller.
 */
export const kubeletCertificate: BootstrapStep = {
  name: 'kubelet-certificate',
  async look(context) {
    if (kubeletCredential()) return done();
    const made = readKubeconfig('kubelet')?.tls;
    const isStandalone = (await context.host.kubernetes(context))['standalone-mode'];
    // Bottlerocket's kubelet never rotates its certificate, so a lifetime that the user chose matters.
    const ownLifetime = flagOf(parsePod(readManifest('kube-controller-manager')), 'cluster-signing-duration');
    if (!made || !isStandalone || ownLifetime) return done('the kubelet will ask the cluster for one');
    return act('writing files', () => giveKubeletCredential(made.cert + made.key));
  },
};
