import leven from 'leven';

const longestName = 64;

function bare(name: string): string {
  return name.toLowerCase().replace(/[-_. ]/g, '');
}

/** The candidate that the name was most likely meant to be, whatever its case and separators. */
export function nearest<Name extends string>(name: string, candidates: readonly Name[]): Name | undefined {
  const typed = bare(name.slice(0, longestName));
  // Letters left out count for half, so that `etcd-timeout` finds `etcd-join-timeout`.
  const cost = (candidate: string) => leven(typed, candidate) - Math.max(0, candidate.length - typed.length) / 2;
  return candidates.map((name) => ({ name, cost: cost(bare(name)) })).sort((a, b) => a.cost - b.cost)[0]?.name;
}

/** The candidate that differs from an unknown name only by case, separators or a slip of a letter or two. */
export function nearMiss(name: string, candidates: string[]): string | undefined {
  if (name.length > longestName || candidates.includes(name)) return undefined;
  const typed = bare(name);
  // A short name is only a letter or two away from many others.
  const mostSlips = typed.length >= 7 ? 2 : Number(typed.length >= 4);
  const close = candidates.filter((candidate) => leven(typed, bare(candidate)) <= mostSlips);
  return nearest(name, close);
}
