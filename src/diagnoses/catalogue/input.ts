export const inputDiagnoses = {
  'user-data-unreadable': {
    meaning: 'The user-data cannot be read or decoded.',
    cure: 'Give the YAML, that YAML in base64 or gzip, or the whole Bottlerocket TOML.',
  },
  'user-data-too-large': {
    meaning: 'The user-data is past a limit on size, nesting or aliases.',
    cure: 'Real user-data is some tens of KiB. Check that this is the right file, and deliver large files another way.',
  },
  'user-data-invalid': {
    meaning: 'A value in the user-data is missing or has the wrong form.',
    cure: 'Correct the value where the user-data is made, then replace the machine.',
  },
  'user-data-other-os': {
    meaning: 'The user-data is meant for another operating system.',
    cure: 'Set osFamily: bottlerocket in the machine config, or format: bottlerocket in the bootstrap config.',
  },
  'user-data-in-secrets-manager': {
    meaning: 'The user-data only points at AWS Secrets Manager, which is not supported.',
    cure: 'Put the user-data itself in the host container, or use the stock image for this machine.',
  },
  'user-data-ignored': {
    meaning: 'Part of the user-data has no effect, or not the one it seems to ask for.',
    cure: 'Remove or correct it. The node is bootstrapped all the same.',
  },
  'runcmd-unknown': {
    meaning: 'runcmd names no role.',
    cure: 'Set runcmd to ControlPlaneInit, ControlPlaneJoin, WorkerJoin, EtcdadmInit or EtcdadmJoin.',
  },
  'runcmd-arguments': {
    meaning: "The words after the role's name in runcmd do not fit the role.",
    cure: 'Write "EtcdadmInit REPOSITORY VERSION [CIPHERS]" or "EtcdadmJoin REPOSITORY VERSION [CIPHERS] URL". The other roles take none.',
  },
  'file-path-invalid': {
    meaning: 'A write_files path is relative, or cannot name a file.',
    cure: 'Give the absolute path of a file, such as /etc/kubernetes/audit-policy.yaml.',
  },
  'kubeadm-config-missing': {
    meaning: "write_files lacks the role's kubeadm config.",
    cure: 'Write /tmp/kubeadm.yaml for ControlPlaneInit, or /tmp/kubeadm-join-config.yaml for a join.',
  },
  'kubeadm-config-wrong-kind': {
    meaning: 'The kubeadm config does not fit the role in runcmd.',
    cure: 'ControlPlaneInit takes ClusterConfiguration and InitConfiguration. ControlPlaneJoin takes a JoinConfiguration with controlPlane, and WorkerJoin one without.',
  },
  'kubeadm-config-unsupported': {
    meaning: 'The kubeadm config asks for something that cannot be done on Bottlerocket.',
    cure: 'Remove it from the kubeadm config.',
  },
  'kubeadm-config-invalid': {
    meaning: 'kubeadm, or the API server after it, would refuse a value in the kubeadm config.',
    cure: 'Correct the value in the cluster spec or kubeadm config that the user-data is made from.',
  },
  'static-pod-name-invalid': {
    meaning:
      "Bottlerocket would refuse a manifest's file name as the name of a static pod, and start none of the pods.",
    cure: 'Rename the file, for example from log_agent.yaml to log-agent.yaml.',
  },
  'token-malformed': {
    meaning: 'A bootstrap token does not have the form of one.',
    cure: 'Use six lower-case letters or digits, a dot, and sixteen more.',
  },
  'key-mismatch': {
    meaning: 'A private key in the user-data does not belong to its certificate or public key.',
    cure: 'Put a matching pair in the Secret or file that they come from.',
  },
  'key-pair-unreadable': {
    meaning: 'A certificate or key in the user-data is not in PEM form.',
    cure: 'Give it as plain, whole, unencrypted PEM. Cluster API does not pass "encoding" on to Bottlerocket.',
  },
  'host-setting-invalid': {
    meaning: 'Bottlerocket would reject a value in the TOML, and with it all of the user-data.',
    cure: 'Correct the value in the cluster spec that the TOML is made from.',
  },
  'host-setting-misspelt': {
    meaning: 'A key in the TOML looks like a misspelt setting. Bottlerocket does not boot with an unknown key.',
    cure: 'Correct the key, unless it is a setting of a newer Bottlerocket.',
  },
  'node-label-reserved': {
    meaning: 'A node label is in a part of kubernetes.io or k8s.io that a kubelet may not set.',
    cure: 'Use a domain of your own or node.kubernetes.io, or add the label with kubectl once the node has joined.',
  },
  'node-name-invalid': {
    meaning: 'Bottlerocket accepts the hostname, but Kubernetes would refuse a Node of that name.',
    cure: 'Shorten or correct the hostname. EKS Anywhere makes it from the names of the cluster and the node group.',
  },
  'host-would-not-bootstrap': {
    meaning: 'With this TOML, the bootstrap container or the kubelet would not start.',
    cure: 'Give [settings.host-containers.kubeadm-bootstrap] enabled = true, superpowered = true, source and user-data.',
  },
  'setting-unknown': {
    meaning: 'A setting has a name that bootstrapctl does not know. It is ignored.',
    cure: 'Use one of the names that the help for run lists.',
    action: { kind: 'show-run-help' },
  },
  'setting-invalid': {
    meaning: 'A setting has a value that cannot be used. The default, or an earlier source, applies.',
    cure: 'Correct the value in the place that is named.',
  },
  'setting-repeated': {
    meaning: 'config.yaml gives a setting more than once. The last value applies.',
    cure: 'Remove the earlier lines for that setting.',
  },
  'settings-file-unreadable': {
    meaning: 'config.yaml cannot be read. It is ignored.',
    cure: 'Write one "name: value" a line, such as "etcd-join-timeout: 5m".',
  },
} as const;
