export function memberNamed(id, { isLearner = false, isStarted = true } = {}) {
  const clientUrls = isStarted ? [`https://${id}:2379`] : [];
  return { id, name: isStarted ? `cp-${id}` : '', isLearner, peerUrls: [`https://${id}:2380`], clientUrls };
}

export function statusOf({ index = 100, hasLeader = true } = {}) {
  return { raftIndex: index, appliedIndex: index, hasLeader, version: '3.5.21', errors: [] };
}
