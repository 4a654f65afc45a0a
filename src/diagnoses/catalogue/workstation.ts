export const workstationDiagnoses = {
  'kubectl-missing': {
    meaning: 'The commands that look at a cluster need kubectl, and there is none.',
    cure: 'Install kubectl, and put it on the PATH.',
  },
  'kubeconfig-unusable': {
    meaning: 'The kubeconfig cannot be read, or lacks the context that was asked for.',
    cure: 'Name the file with --kubeconfig or KUBECONFIG, and one of its contexts with --context.',
  },
  'cluster-unreachable': {
    meaning: "The cluster's API server gives this workstation no answer, or cannot be verified.",
    cure: 'Check that the context is the right one, and the route, VPN or proxy to its server. If those are in order, the control plane is down.',
  },
  'login-failed': {
    meaning: 'The credential plugin failed, or the API server does not accept the credentials.',
    cure: 'Log in again, or take a current kubeconfig.',
  },
  'too-few-rights': {
    meaning: 'RBAC does not allow a request that the command needs.',
    cure: "Use an administrator's kubeconfig, or bind the command's role from docs/access.md.",
  },
  'request-failed': {
    meaning: 'The cluster refused a request, or did not answer it in time.',
    cure: 'Remove the cause that is quoted, and try again. A slow cluster needs a longer --timeout.',
  },
  'not-a-management-cluster': {
    meaning: '--all-clusters was given, but the cluster has no Cluster objects of Cluster API.',
    cure: "Use the management cluster's kubeconfig, or leave out --all-clusters.",
  },
  'etcd-not-found': {
    meaning: "The cluster's pods do not show where its etcd runs, as they do in a cluster that kubeadm made.",
    cure: "Check the context. If it is right, see in a kubelet's journal why the mirrors of its static pods are refused.",
  },
  'half-joined': {
    meaning: 'A control plane has a Node, but its join has not been completed.',
    cure: 'If it stays so, finish it with our image for its Kubernetes version.',
  },
  'orphaned-member': {
    meaning: 'A voting member of etcd has no Node. Cluster API starts no rollout while members and Nodes differ.',
    cure: 'The member is running, so do not remove it. Restart the kubelet on its machine, which registers the Node again.',
  },
  'member-missing': {
    meaning: 'A control plane that had joined no longer has an etcd member.',
    cure: 'If Cluster API is deleting that Machine, wait. Otherwise delete the Machine, so that it is replaced.',
  },
  'control-plane-unhealthy': {
    meaning: 'A control plane, or one of its static pods, is not ready. Cluster API adds no machine meanwhile.',
    cure: 'Repair or replace that machine before the rollout.',
  },
  'certificate-near-expiry': {
    meaning: 'A certificate expires within 30 days. This is a warning, and on the last day a problem.',
    cure: "A machine's certificates are new once it has been replaced, so finish the rollout before that day, or renew them first with eksctl anywhere. No rollout renews a CA.",
  },
  'no-such-node': {
    meaning: 'The cluster has no Node of that name.',
    cure: 'Check the name and the context. A machine that has not registered can be reached only by SSH.',
  },
  'not-bottlerocket': {
    meaning: 'The node does not run Bottlerocket, so it has no host container.',
    cure: 'Check the name and the context.',
  },
  'node-unreachable': {
    meaning: "The node's kubelet is down, or the API server cannot reach it.",
    cure: 'Check that the machine is on, and that its port 10250 is open to the control planes. SSH works without the kubelet.',
  },
  'not-admitted': {
    meaning: 'Pod Security, a webhook or a policy refuses the pod through which a workstation reaches a node.',
    cure: 'Exempt the pods in kube-system that have the label app.kubernetes.io/managed-by=bootstrapctl, or the whole namespace. SSH works without a pod.',
  },
  'pod-not-started': {
    meaning: 'The pod through which a workstation reaches the node did not start.',
    cure: 'Remove the cause that is quoted. A slow pull needs a longer --start-timeout. SSH works without a pod.',
  },
  'image-unusable': {
    meaning: 'The image is misnamed, cannot be pulled by the node, or is not ours.',
    cure: 'Give --image the full name of our image, in a registry that the node can pull from.',
  },
  'image-other-minor': {
    meaning: 'The image is for another Kubernetes minor than the node runs.',
    cure: "Use the image that was built on the stock image of the node's minor. During an upgrade, that is the new one.",
  },
  'stock-image': {
    meaning: 'The node has the stock image, which has none of our commands and keeps no status or log.',
    cure: 'Name our image with --image. It runs in a pod, and the node keeps its own; doctor and support-bundle then work.',
  },
  'rescue-not-started': {
    meaning: 'The host container was switched to our image, but the host did not start it in time.',
    cure: "The host pulls the image again for itself, and a slow pull needs a longer --start-timeout. Otherwise the host's journal of host-containers@kubeadm-bootstrap says why.",
  },
};
