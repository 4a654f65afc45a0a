/** NaN if the version is not known. */
export function minorOf(version: string | undefined): number {
  return Number(/^v?1\.(\d+)/.exec(version ?? '')?.[1]);
}
