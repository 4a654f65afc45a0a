import { diagnose } from '../../diagnoses/diagnosis.ts';
import { type Finding, fine, found } from '../finding.ts';

export type ClusterVersions = {
  apiServers: number[];
  kubelets: { name: string; minor: number }[];
  /** The minor in the kubeadm-config ConfigMap. */
  configured?: number;
  target?: number;
};

/** Kubernetes allows a kubelet to be three minors behind, but EKS Anywhere refuses more than two. */
const furthestBehind = 2;
const mostNames = 3;

export function checkSkew({ apiServers, kubelets, configured, target }: ClusterVersions): Finding {
  const oldest = Math.min(...apiServers);
  const newest = Math.max(...apiServers);
  const next = target ?? configured ?? newest;
  const running = oldest === newest ? `1.${oldest}` : `1.${oldest} and 1.${newest}`;
  const source = target ? 'the target is' : 'kubeadm-config gives a new control plane';
  const outlook = (target ?? configured) ? `, and ${source} 1.${next}` : '';
  const evidence = `The API servers run ${running}${outlook}.`;
  const skew = (detail: string, cure: string): Finding => found(diagnose('version-skew', evidence + detail, { cure }));

  if (next < newest || next > oldest + 1) {
    const allowed = `Go one minor at a time, and never back: 1.${oldest + 1} is next.`;
    return skew('', target ? allowed : `Correct kubernetesVersion in the kubeadm-config ConfigMap. ${allowed}`);
  }
  const laggards = kubelets.filter(({ minor }) => minor < next - furthestBehind);
  if (laggards.length === 0) return fine(evidence);
  const named = laggards.slice(0, mostNames).map(({ name, minor }) => `${name} (1.${minor})`);
  const others = laggards.length > mostNames ? ` and ${laggards.length - mostNames} more` : '';
  return skew(
    ` These kubelets would be more than ${furthestBehind} minors behind: ${named.join(', ')}${others}.`,
    `Upgrade their node groups to 1.${next - furthestBehind} or later, before or with the control plane.`,
  );
}
