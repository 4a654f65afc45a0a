import { giveKubeletCredential, kubeletCredential } from '../bottlerocket/kubelet-files.ts';
import { act, done } from '../engine/step.ts';
import { readKubeconfig, readManifest } from '../kubeadm/outputs.ts';
import { flagOf, parsePod } from '../kubernetes/manifest.ts';
import type { Step } from '../node/step.ts';

/**
 * The first kubelet starts with the certificate that kubeadm made for it, as it does on other systems. Asking for one
 * would mean waiting until the controller manager has started every controller.
 */
export const kubeletCertificate: Step = {
  name: 'kubelet-certificate',
  async look(context) {
    const { files, host } = context;
    if (kubeletCredential(files)) return done();
    const made = readKubeconfig(files, 'kubelet')?.tls;
    const isStandalone = (await host.kubernetes(context))['standalone-mode'];
    // Bottlerocket's kubelet never rotates its certificate, so a lifetime that the user chose matters.
    const ownLifetime = flagOf(parsePod(readManifest(files, 'kube-controller-manager')), 'cluster-signing-duration');
    if (!made || !isStandalone || ownLifetime) return done('the kubelet will ask the cluster for one');
    return act('writing files', ({ disk }) => giveKubeletCredential(disk, made.cert + made.key));
  },
};
