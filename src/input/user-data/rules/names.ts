import { shown } from '../../text.ts';
import { textThat } from './schemas.ts';

const dnsLabel = /^[a-z0-9](?:[a-z0-9-]*[a-z0-9])?$/;
const labelWord = /^[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?$/;
const wordRule = 'at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';

/** The labels in Kubernetes' own domains that a kubelet may put on its Node. */
const kubeletLabels = [
  'kubernetes.io/arch',
  'kubernetes.io/hostname',
  'kubernetes.io/os',
  'beta.kubernetes.io/arch',
  'beta.kubernetes.io/instance-type',
  'beta.kubernetes.io/os',
  'failure-domain.beta.kubernetes.io/region',
  'failure-domain.beta.kubernetes.io/zone',
  'topology.kubernetes.io/region',
  'topology.kubernetes.io/zone',
];

export const taintEffects = ['NoSchedule', 'PreferNoSchedule', 'NoExecute'];

/** Kubernetes limits only the whole length of such a name, not that of each part. */
export function isDnsName(text: string): boolean {
  return text.length <= 253 && text.split('.').every((label) => dnsLabel.test(label));
}

/** Bottlerocket's rule for hostnames. Unlike Kubernetes, it lets a part end with a dash. */
export function isHostname(text: string): boolean {
  return text.length <= 253 && text.split('.').every((label) => /^[a-z0-9][a-z0-9-]{0,62}$/.test(label));
}

/** The keys of labels and of taints have the same form. */
export const labelKey = textThat((text) => {
  const slash = text.indexOf('/');
  const hasValidPrefix = slash < 0 || isDnsName(text.slice(0, slash));
  return hasValidPrefix && labelWord.test(text.slice(slash + 1));
}, `a name of ${wordRule}, after an optional lower-case domain and "/"`);

export const labelValue = textThat(isLabelValue, `a value of ${wordRule}`);

export function isLabelValue(text: string): boolean {
  return text === '' || labelWord.test(text);
}

/** Says why the kubelet would exit if it were given this label, or gives undefined. */
export function whyReserved(key: string): string | undefined {
  const domain = key.slice(0, Math.max(0, key.indexOf('/')));
  const isUnder = (parent: string) => domain === parent || domain.endsWith(`.${parent}`);
  if (!isUnder('kubernetes.io') && !isUnder('k8s.io')) return undefined;
  if (isUnder('node.kubernetes.io') || isUnder('kubelet.kubernetes.io') || kubeletLabels.includes(key))
    return undefined;
  return `A kubelet may not give its own Node the label ${shown(key)}, and exits when it is told to.`;
}
