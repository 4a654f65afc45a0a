import { openCrane } from './crane.ts';
import { Registries } from './registry.ts';
import { inScratchFolder } from './scratch.ts';

export function withRegistries<T>(
  caFile: string | undefined,
  use: (registries: Registries, scratch: string) => Promise<T>,
): Promise<T> {
  return inScratchFolder(async (scratch) => use(new Registries(await openCrane(scratch, caFile)), scratch));
}
