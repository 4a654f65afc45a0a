groups:
  - name: bootstrapctl
    rules:
      - alert: NodeBootstrapStalled
        # Several replicas of kube-state-metrics, or a restart of one, must not split or reset the alert.
        expr: max by (cluster, node) (kube_node_status_condition{condition="BootstrapStalled", status="true"}) == 1
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: The bootstrap of node {{ $labels.node }} is blocked or has failed.
          description: The cause and the cure are in the condition BootstrapStalled of `kubectl describe node {{ $labels.node }}`.
