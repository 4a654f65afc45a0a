import type { Field } from '../field.ts';

/** The first minor whose kubeadm has each gate, and the first that no longer has it. */
const lifetimes = new Map([
  ['ControlPlaneKubeletLocalMode', [31, 36]],
  ['EtcdLearnerMode', [27, 33]],
  ['IPv6DualStack', [16, 24]],
  ['NodeLocalCRISocket', [32, 37]],
  ['PublicKeysECDSA', [19, 37]],
  ['RootlessControlPlane', [22]],
  ['UnversionedKubeletConfigMap', [22, 26]],
  ['UpgradeAddonsBeforeControlPlane', [28, 31]],
  ['WaitForAllControlPlaneComponents', [30, 35]],
]);

/** A later kubeadm may have gates that the table lacks. */
const lastFullyKnown = 34;

/** kubeadm refuses a gate that it does not have. */
export function checkFeatureGates(gates: Field, minor: number): void {
  for (const name of gates.keys()) {
    const reason = whyUnknown(name, minor);
    if (reason) gates.at(name).refuseOnce('kubeadm-config-invalid', reason, 'Remove it from featureGates.');
  }
}

function whyUnknown(name: string, minor: number): string | undefined {
  const [added, dropped] = lifetimes.get(name) ?? [];
  if (!added) return minor <= lastFullyKnown ? `kubeadm 1.${minor} has no such feature gate.` : undefined;
  if (minor < added) return `kubeadm has this feature gate from 1.${added}, and the version is 1.${minor}.`;
  if (dropped && minor >= dropped) return `kubeadm dropped this feature gate in 1.${dropped}.`;
  return undefined;
}
