/** Before etcd 3.6, only a member's metrics give its quota. */
export function quotaIn(metrics: string): number | undefined {
  return Number(/^etcd_server_quota_backend_bytes (\S+)/m.exec(metrics)?.[1]) || undefined;
}

/**
 * The IDs of the members that this one is connected to, or undefined if these are not its metrics.
 * A peer that it has never reached has no series.
 */
export function activePeersIn(metrics: string, memberId: string): string[] | undefined {
  const matches = metrics.matchAll(/^etcd_network_active_peers\{Local="(\w+)",Remote="(\w+)"\} (\S+)/gm);
  const series = [...matches].filter(([, local]) => local === memberId);
  if (series.length === 0 && !metrics.includes(`etcd_server_id{server_id="${memberId}"}`)) return undefined;
  return series.flatMap(([, , remote = '', value]) => (Number(value) === 0 ? [] : remote));
}
