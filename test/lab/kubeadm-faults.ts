/**
 * For `faults.wrapKubeadm`: defines `runs_etcd_phase "$@"`, which is true of a command that would join etcd. From 1.31,
 * which brought `kubelet-wait-bootstrap`, the phase is `etcd-join`.
 */
export const RUNS_ETCD_PHASE = `
runs_etcd_phase() {
  local words=" \${*//[,=]/ } "
  [[ $words == *" phase etcd-join "* || $words == *" phase control-plane-join etcd "* ]] && return
  [[ $1 == join && $words == *" --skip-phases "* && $words != *" etcd-join "* ]] || return
  [[ $words == *" kubelet-wait-bootstrap "* ]] && return
  [[ $words != *" control-plane-join "* && $words != *" control-plane-join/etcd "* ]]
}`;

/**
 * Lets the real etcd phase finish, then fails it as kubeadm does from about 1.34.4 when the member is already a voter.
 * The lab has no binary with that bug.
 */
export const FAILS_AFTER_PROMOTION = `${RUNS_ETCD_PHASE}
if runs_etcd_phase "$@"; then
  said=$($KUBEADM "$@") || exit
  echo "\${said%%This node has joined*}"
  echo 'error execution phase etcd-join: error creating local etcd static pod manifest file:' \\
    'etcdserver: can only promote a learner member' >&2
  exit 1
fi`;
