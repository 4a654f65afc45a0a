import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { type BindingName, bindingNames } from '../diagnoses/grants.ts';

export type { BindingName };

/** The API server's words when the binding is missing, without their quotes. */
const refusals: Partial<Record<BindingName, RegExp>> = {
  'kubeadm:bootstrap-signer-clusterinfo': /cluster-info is forbidden: User system:anonymous /,
  'kubeadm:get-nodes': /User system:bootstrap:\w+ cannot get resource nodes /,
  'kubeadm:nodes-kubeadm-config': /kubeadm-config is forbidden: User system:(?:bootstrap|node):/,
  'kubeadm:kubelet-config': /kubelet-config is forbidden: User system:(?:bootstrap|node):/,
  'kubeadm:kubelet-bootstrap': /User system:bootstrap:\w+ cannot \w+ resource certificatesigningrequests /,
  'kubeadm:cluster-admins': /User kubernetes-admin cannot /,
  'system:public-info-viewer': /cannot get path \/(?:readyz|livez|healthz|version)\b/,
};

export function bindingMissing(binding: BindingName, evidence: string, request?: string): Diagnosis {
  const seen = `${evidence}\nThe binding ${binding} should grant that.`;
  return diagnose('binding-missing', seen, { action: { kind: 'grant', binding, request } });
}

/** The diagnosis, if the text quotes a refusal that one of the bindings would have prevented. */
export function missingBinding(text: string): Diagnosis | undefined {
  const unquoted = text.replace(/\\*"/g, '');
  const name = bindingNames.find((candidate) => refusals[candidate]?.test(unquoted));
  return name && bindingMissing(name, text);
}
