import * as z from 'zod';
import { failure } from './failure.ts';
import { isStock } from './image.ts';
import { boundedList, type FileObject, parseObject, readObjects, type Source, unreadable } from './objects.ts';

export const systemNamespace = 'eksa-system';

/** The bootstrap image of one Kubernetes version in one Bundles. `path` leads to its `kubeadmBootstrap`. */
export type BundleEntry = Pick<FileObject, 'yaml' | 'path'> & {
  /** NAMESPACE/NAME, by which clusters refer to it. */
  bundles: string;
  version: string;
  image: string;
  stock: boolean;
  digest?: string;
  /** The Bundles' number, with which the tags of its stock images end. */
  release?: string;
};

const optionalText = z.string().optional().catch(undefined);

export const versionsBundle = z.object({
  kubeVersion: z.string(),
  bottlerocketHostContainers: z.object({
    kubeadmBootstrap: z.object({ uri: z.string().min(1), imageDigest: optionalText }),
  }),
});

const bundlesSchema = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string().nullish() }),
  spec: z.object({ number: optionalText, versionsBundles: boundedList(versionsBundle, 1) }),
});

export function entriesOf(source: Source, object: FileObject): BundleEntry[] {
  const { metadata, spec } = parseObject(source, object, bundlesSchema);
  return spec.versionsBundles.map(({ kubeVersion, bottlerocketHostContainers: { kubeadmBootstrap } }, index) => ({
    // Released manifests have no namespace; the EKS Anywhere CLI supplies it.
    bundles: `${metadata.namespace || systemNamespace}/${metadata.name}`,
    version: kubeVersion,
    image: kubeadmBootstrap.uri,
    stock: isStock(kubeadmBootstrap.uri),
    digest: kubeadmBootstrap.imageDigest,
    release: spec.number,
    yaml: object.yaml,
    path: [...object.path, 'spec', 'versionsBundles', index, 'bottlerocketHostContainers', 'kubeadmBootstrap'],
  }));
}

export function readEntries(source: Source): BundleEntry[] {
  if (source.text.trim() === '') throw unreadable(source, 'It is empty. Was the output redirected to the same file?');
  const objects = readObjects(source);
  const bundles = objects.filter(({ kind }) => kind === 'Bundles');
  if (bundles.length > 0) return bundles.flatMap((object) => entriesOf(source, object));
  const kinds = [...new Set(objects.map(({ kind }) => kind))].join(', ');
  throw unreadable(source, `It holds no Bundles of anywhere.eks.amazonaws.com${kinds && `, only ${kinds}`}.`);
}

/** The entries of the named versions, or all of them if none is named. */
export function selectEntries(entries: BundleEntry[], versions: string[]): BundleEntry[] {
  const known = new Set(entries.map(({ version }) => version));
  const missing = versions.filter((version) => !known.has(version));
  if (missing.length > 0) {
    const seen = `The manifest has no Kubernetes ${missing.join(' or ')}. It has ${[...known].join(', ')}.`;
    throw failure('bundles-version-missing', seen);
  }
  return entries.filter(({ version }) => versions.length === 0 || versions.includes(version));
}

/** The entry of a version whose image is to be replaced. */
export function selectOne(entries: BundleEntry[], version: string): BundleEntry {
  const matches = selectEntries(entries, [version]);
  const [match] = matches;
  if (match && matches.length === 1) return match;
  const names = matches.map(({ bundles }) => bundles);
  throw failure('bundles-ambiguous', `Kubernetes ${version} is in ${names.join(' and in ')}.`);
}
