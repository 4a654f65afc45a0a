import type { BootImage } from '../../../checks/cluster/bootstrap-image.ts';
import { servedKind } from '../../adopt/mirror-state.ts';
import { inMirror } from '../../adopt/names.ts';
import { withRegistries } from '../../adopt/registry.ts';
import { isStock, parseImage } from '../../bundles/image.ts';
import { diagnosisOf } from '../../reach/cluster.ts';
import type { Template } from './groups.ts';

export type Identify = (image: string, template: Template) => Promise<BootImage>;

export function kindByName(image: string): BootImage['runs'] {
  if (isStock(image)) return 'stock';
  return /(?:^|[/:])bootstrapctl[:@-]/.test(image.slice(parseImage(image).host?.length)) ? 'bootstrapctl' : 'other';
}

/** Tells an image by its name. Only a mirror can say what a stock name holds, so it is asked, once for each name. */
export function identifier(access: { signal: AbortSignal; caFile?: string; plainHttp?: boolean }): Identify {
  const answers = new Map<string, Promise<Pick<BootImage, 'runs' | 'cause'>>>();
  const ask = (name: string, ca?: string) =>
    withRegistries({ ...access, ca }, (registries) => registries.find(name)).then(
      (served) => ({ runs: served ? servedKind(served) : ('nothing' as const) }),
      (error: unknown) => ({ runs: 'unknown' as const, cause: diagnosisOf(error) }),
    );
  return async (image, { mirror, ca }) => {
    if (!mirror || !isStock(image)) return { image, runs: kindByName(image) };
    const mirrored = inMirror(image, mirror);
    if (!answers.has(mirrored)) answers.set(mirrored, ask(mirrored, ca));
    return { image, mirrored, runs: 'unknown', ...(await answers.get(mirrored)) };
  };
}
