// A list of suspicious names is never complete, so these lists name what may be shown. Every other value is withheld.

const words = (text: string): Set<string> => new Set(text.trim().split(/\s+/));

/** Of etcd, the control plane, the kubelet and kubeadm. */
const flags = words(`
  advertise-address advertise-client-urls allowed-unsafe-sysctls api-audiences audit-log-format audit-log-mode
  audit-log-path authorization-mode auto-compaction-mode auto-compaction-retention bind-address cgroup-driver
  cipher-suites cloud-provider cluster-cidr cluster-dns cluster-domain cluster-name container-runtime-endpoint
  controllers disable-admission-plugins discovery-token-ca-cert-hash emulated-version enable-admission-plugins endpoints
  etcd-prefix etcd-servers etcd-servers-overrides external-hostname feature-gates hostname-override
  ignore-preflight-errors initial-advertise-peer-urls initial-cluster initial-cluster-state initial-cluster-token
  kubelet-preferred-address-types leader-elect-resource-lock listen-client-urls listen-metrics-urls listen-peer-urls
  log-level log-outputs logger logging-format metrics name node-ip node-labels oidc-groups-claim oidc-groups-prefix
  oidc-issuer-url oidc-signing-algs oidc-username-claim oidc-username-prefix pod-infra-container-image provider-id
  register-with-taints requestheader-allowed-names requestheader-extra-headers-prefix requestheader-group-headers
  requestheader-username-headers runtime-config service-account-issuer service-account-jwks-uri
  service-cluster-ip-range service-node-port-range skip-phases storage-backend tls-cipher-suites tls-max-version
  tls-min-version v vmodule
`);

/** Of Go, the kubelet, the proxy and kube-vip. `bgp_peers` is not among them, because it holds the peers' passwords. */
const variables = words(`
  cidr godebug gogc gomaxprocs gomemlimit gotraceback http_proxy https_proxy no_proxy node_name path tz
  address bgp_as bgp_peeraddress bgp_peeras bgp_routerid cp_namespace dns_mode lb_fwdmethod prometheus_server
  svc_leasename vip_address vip_cidr vip_interface vip_leaseduration vip_leasename vip_loglevel vip_nodename
  vip_renewdeadline vip_retryperiod vip_subnet
`);

const namesAPath = /(?:file|dir|path|config|cert|certificate|key|authority)$/;
const namesAnAmount =
  /(?:^|[-_])(?:port|qps|burst|count|size|ipv[46]|bytes|seconds|timeout|interval|period|duration|deadline|ttl|inflight|max\w*)$/;

/** `name` is without its dashes. A password in a URL is left to `redact`. */
export function isHarmlessFlag(name: string, value: string): boolean {
  return flags.has(name) || hasHarmlessShape(name, value);
}

export function isHarmlessVariable(name: string, value: string): boolean {
  const lowerCase = name.toLowerCase();
  if (lowerCase.startsWith('etcd_')) return isHarmlessFlag(lowerCase.slice('etcd_'.length).replaceAll('_', '-'), value);
  return variables.has(lowerCase) || hasHarmlessShape(lowerCase, value);
}

/** A path or a number could also be a password, so the name must agree with the value. */
function hasHarmlessShape(name: string, value: string): boolean {
  if (/^(?:true|false|\[redacted\]|)$/i.test(value)) return true;
  if (namesAPath.test(name)) return /^\/(?:\.bottlerocket|etc|lib|opt|run|tmp|usr|var)\/[\w./-]*$/.test(value);
  return namesAnAmount.test(name) && /^(?:\d{1,12}|(?:[\d.]+(?:h|ms?|s))+)$/.test(value);
}
