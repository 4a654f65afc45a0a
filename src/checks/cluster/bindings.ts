import type { BindingName } from '../../diagnoses/grants.ts';
import { type Identity, isAllowed, type Right } from '../../kubernetes/access.ts';
import type { Api } from '../../kubernetes/api.ts';
import { bindingMissing } from '../../kubernetes/bindings.ts';
import { type Finding, fine, found } from '../finding.ts';

type Need = { binding: BindingName; who: keyof typeof identities; right: Right };

const identities = {
  'An anonymous request': { user: 'system:anonymous', groups: ['system:unauthenticated'] },
  'A bootstrap token': {
    user: 'system:bootstrap:abcdef',
    groups: ['system:bootstrappers', 'system:bootstrappers:kubeadm:default-node-token', 'system:authenticated'],
  },
  "A control plane's admin.conf": {
    user: 'kubernetes-admin',
    groups: ['kubeadm:cluster-admins', 'system:authenticated'],
  },
} satisfies Record<string, Identity>;

const reading = (name: string, namespace = 'kube-system'): Right => ({
  verb: 'get',
  resource: 'configmaps',
  name,
  namespace,
});
const requesting = { verb: 'create', group: 'certificates.k8s.io', resource: 'certificatesigningrequests' };
const token = 'A bootstrap token';

/** In the order in which a join needs them. */
const needs: Need[] = [
  {
    binding: 'kubeadm:bootstrap-signer-clusterinfo',
    who: 'An anonymous request',
    right: reading('cluster-info', 'kube-public'),
  },
  { binding: 'kubeadm:get-nodes', who: token, right: { verb: 'get', resource: 'nodes' } },
  { binding: 'kubeadm:nodes-kubeadm-config', who: token, right: reading('kubeadm-config') },
  { binding: 'kubeadm:kubelet-config', who: token, right: reading('kubelet-config') },
  { binding: 'kubeadm:kubelet-bootstrap', who: token, right: requesting },
  { binding: 'kubeadm:node-autoapprove-bootstrap', who: token, right: { ...requesting, subresource: 'nodeclient' } },
  {
    binding: 'kubeadm:cluster-admins',
    who: "A control plane's admin.conf",
    right: { verb: 'patch', resource: 'nodes' },
  },
];

/** Asks the authorizer, since a binding may exist and lack its role, or be replaced by one of another name. */
export async function checkBindings({ api }: { api: Api }): Promise<Finding[]> {
  const answers = await Promise.all(needs.map(({ who, right }) => isAllowed(api, right, identities[who])));
  const unmet = needs.filter((_, index) => !answers[index]);
  if (unmet.length === 0) return [fine(`A joining machine has all ${needs.length} rights that it needs.`)];
  return unmet.map(({ binding, who, right: { verb, resource, subresource, name } }) => {
    const object = [resource, subresource ?? name].filter(Boolean).join('/');
    return found(bindingMissing(binding, `${who} may not ${verb} ${object}.`));
  });
}
