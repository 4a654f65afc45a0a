import leven from 'leven';

const longestName = 64;

/** The candidate that the name was most likely meant to be, whatever its case and separators. */
export function nearest<Name extends string>(name: string, candidates: readonly Name[]): Name | undefined {
  const bare = (text: string) => text.toLowerCase().replace(/[-_. ]/g, '');
  const typed = bare(name.slice(0, longestName));
  // Letters left out count for half, so that `etcd-timeout` finds `etcd-join-timeout`.
  const cost = (candidate: string) => leven(typed, candidate) - Math.max(0, candidate.length - typed.length) / 2;
  return candidates.map((name) => ({ name, cost: cost(bare(name)) })).sort((a, b) => a.cost - b.cost)[0]?.name;
}
