import { type Command, runIn } from '../diagnoses/commands.ts';
import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';

type Binding = {
  /** The API server's words when the binding is missing, without their quotes. */
  refusal?: RegExp;
  namespace?: string;
  /** The role has the binding's name unless it is built in. */
  role: { builtIn: string } | { rules: string };
  subjects: string;
};

const tokens = '--group=system:bootstrappers:kubeadm:default-node-token';
const tokensAndNodes = `${tokens} --group=system:nodes`;
const reading = (configMap: string): Binding['role'] => ({
  rules: `--verb=get --resource=configmaps --resource-name=${configMap}`,
});

/** What `kubeadm init` grants and a join relies on. No join makes any of them again. */
const bindings = {
  'kubeadm:bootstrap-signer-clusterinfo': {
    refusal: /cluster-info is forbidden: User system:anonymous /,
    namespace: 'kube-public',
    role: reading('cluster-info'),
    subjects: '--user=system:anonymous',
  },
  'kubeadm:get-nodes': {
    refusal: /User system:bootstrap:\w+ cannot get resource nodes /,
    role: { rules: '--verb=get --resource=nodes' },
    subjects: tokens,
  },
  'kubeadm:nodes-kubeadm-config': {
    refusal: /kubeadm-config is forbidden: User system:(?:bootstrap|node):/,
    namespace: 'kube-system',
    role: reading('kubeadm-config'),
    subjects: tokensAndNodes,
  },
  'kubeadm:kubelet-config': {
    refusal: /kubelet-config is forbidden: User system:(?:bootstrap|node):/,
    namespace: 'kube-system',
    role: reading('kubelet-config'),
    subjects: tokensAndNodes,
  },
  'kubeadm:kubelet-bootstrap': {
    refusal: /User system:bootstrap:\w+ cannot \w+ resource certificatesigningrequests /,
    role: { builtIn: 'system:node-bootstrapper' },
    subjects: tokens,
  },
  'kubeadm:node-autoapprove-bootstrap': {
    role: { builtIn: 'system:certificates.k8s.io:certificatesigningrequests:nodeclient' },
    subjects: tokens,
  },
  'kubeadm:cluster-admins': {
    refusal: /User kubernetes-admin cannot /,
    role: { builtIn: 'cluster-admin' },
    subjects: '--group=kubeadm:cluster-admins',
  },
  'kubeadm:apiserver-kubelet-client': {
    role: { builtIn: 'system:kubelet-api-admin' },
    subjects: '--user=kube-apiserver-kubelet-client',
  },
  'system:public-info-viewer': {
    refusal: /cannot get path \/(?:readyz|livez|healthz|version)\b/,
    role: { builtIn: 'system:public-info-viewer' },
    subjects: '--group=system:authenticated --group=system:unauthenticated',
  },
} satisfies Record<string, Binding>;

export type BindingName = keyof typeof bindings;

export const bindingNames = Object.keys(bindings) as BindingName[];

/** It works whether the binding, its role or only a subject is missing, and takes no right away. */
export function grantCommand(name: BindingName, subjects?: string): Command {
  const binding: Binding = bindings[name];
  const { namespace, role } = binding;
  const kubectl = namespace ? `kubectl -n ${namespace}` : 'kubectl';
  const kind = namespace ? 'role' : 'clusterrole';
  const roleName = 'builtIn' in role ? role.builtIn : name;
  const objects = [
    ...('rules' in role ? [`${kind} ${name} ${role.rules}`] : []),
    `${kind}binding ${name} --${kind}=${roleName} ${subjects ?? binding.subjects}`,
  ];
  const reconcile = (object: string): string =>
    `${kubectl} create ${object} --dry-run=client -o yaml | ${kubectl} auth reconcile -f -`;
  return runIn('workstation', objects.map(reconcile).join(' && '));
}

export function bindingMissing(name: BindingName, evidence: string): Diagnosis {
  return diagnose('binding-missing', `${evidence}\nThe binding ${name} should grant that.`, grantCommand(name));
}

/** The diagnosis, if the text quotes a refusal that one of the bindings would have prevented. */
export function missingBinding(text: string): Diagnosis | undefined {
  const unquoted = text.replace(/\\*"/g, '');
  const name = bindingNames.find((candidate) => {
    const { refusal }: Binding = bindings[candidate];
    return refusal?.test(unquoted);
  });
  return name && bindingMissing(name, text);
}
