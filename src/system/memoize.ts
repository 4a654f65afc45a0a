/** Caches a parser's results for ever. Use it only for the few files that steps read many times a second. */
export function memoize<Texts extends (string | undefined)[], Result>(
  read: (...texts: Texts) => Result,
): (...texts: Texts) => Result {
  const results = new Map<string, Result>();
  return (...texts) => {
    const key = texts.join('\0');
    if (!results.has(key)) results.set(key, read(...texts));
    return results.get(key) as Result;
  };
}
