type Binding = {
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
    namespace: 'kube-public',
    role: reading('cluster-info'),
    subjects: '--user=system:anonymous',
  },
  'kubeadm:get-nodes': {
    role: { rules: '--verb=get --resource=nodes' },
    subjects: tokens,
  },
  'kubeadm:nodes-kubeadm-config': {
    namespace: 'kube-system',
    role: reading('kubeadm-config'),
    subjects: tokensAndNodes,
  },
  'kubeadm:kubelet-config': {
    namespace: 'kube-system',
    role: reading('kubelet-config'),
    subjects: tokensAndNodes,
  },
  'kubeadm:kubelet-bootstrap': {
    role: { builtIn: 'system:node-bootstrapper' },
    subjects: tokens,
  },
  'kubeadm:node-autoapprove-bootstrap': {
    role: { builtIn: 'system:certificates.k8s.io:certificatesigningrequests:nodeclient' },
    subjects: tokens,
  },
  'kubeadm:cluster-admins': {
    role: { builtIn: 'cluster-admin' },
    subjects: '--group=kubeadm:cluster-admins',
  },
  'kubeadm:apiserver-kubelet-client': {
    role: { builtIn: 'system:kubelet-api-admin' },
    subjects: '--user=kube-apiserver-kubelet-client',
  },
  'system:public-info-viewer': {
    role: { builtIn: 'system:public-info-viewer' },
    subjects: '--group=system:authenticated --group=system:unauthenticated',
  },
} satisfies Record<string, Binding>;

export type BindingName = keyof typeof bindings;

export const bindingNames = Object.keys(bindings) as BindingName[];

/** It works whether the binding, its role or only a subject is missing, and takes no right away. */
export function grantCommand(kubectl: string, name: BindingName, subjects?: string): string {
  const binding: Binding = bindings[name];
  const { namespace, role } = binding;
  const inNamespace = namespace ? `${kubectl} -n ${namespace}` : kubectl;
  const kind = namespace ? 'role' : 'clusterrole';
  const roleName = 'builtIn' in role ? role.builtIn : name;
  const objects = [
    ...('rules' in role ? [`${kind} ${name} ${role.rules}`] : []),
    `${kind}binding ${name} --${kind}=${roleName} ${subjects ?? binding.subjects}`,
  ];
  const reconcile = (object: string): string =>
    `${inNamespace} create ${object} --dry-run=client -o yaml | ${inNamespace} auth reconcile -f -`;
  return objects.map(reconcile).join(' && ');
}
