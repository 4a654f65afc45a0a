const longestName = 64;

/** Levenshtein distance. */
export function editDistance(from: string, to: string): number {
  let row = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (const letter of from.slice(0, longestName)) {
    const next = [(row[0] ?? 0) + 1];
    for (let at = 0; at < to.length; at++) {
      const replace = (row[at] ?? 0) + (letter === to[at] ? 0 : 1);
      next.push(Math.min(replace, (row[at + 1] ?? 0) + 1, (next[at] ?? 0) + 1));
    }
    row = next;
  }
  return row[to.length] ?? 0;
}

/** The candidate that the name was most likely meant to be, whatever its case and separators. */
export function nearest<Name extends string>(name: string, candidates: readonly Name[]): Name | undefined {
  const bare = (text: string) => text.toLowerCase().replace(/[-_. ]/g, '');
  const typed = bare(name.slice(0, longestName));
  // Letters left out count for half, so that `etcd-timeout` finds `etcd-join-timeout`.
  const cost = (candidate: string) => editDistance(typed, candidate) - Math.max(0, candidate.length - typed.length) / 2;
  return candidates.map((name) => ({ name, cost: cost(bare(name)) })).sort((a, b) => a.cost - b.cost)[0]?.name;
}
