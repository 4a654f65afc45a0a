import { UsageError } from '../workstation/bundles/failure.ts';
import { assertOneStandardInput, registryOption } from './manifest-command.ts';

export type BundlesOptions = {
  image?: string[];
  list?: boolean;
  check?: boolean;
  exact?: boolean;
  verify?: boolean;
  from?: string;
  caFile?: string;
  clusters?: string;
  first?: string;
  json?: boolean;
};

/** Each version that was named, and its image if one was given. */
type Wanted = Map<string, string | undefined>;

export type BundlesRequest = BundlesOptions & { wanted: Wanted };

export function parseBundlesOptions(file: string, given: BundlesOptions): BundlesRequest {
  const { image = [], list, exact, verify, caFile, clusters, first } = given;
  const edits = first !== undefined || image.some((argument) => argument.includes('='));
  // With nothing to edit, there is only the manifest to verify.
  const check = given.check || (verify && !list && !edits);
  const from = registryOption('--from', given.from);

  if (list && check) throw new UsageError('Give either --list or --check.');
  if (list && verify) throw new UsageError('--verify does not go with --list.');
  if (!list && !check && !edits && image.length === 0) {
    throw new UsageError('Give --image VERSION=REF, --list or --check.');
  }
  if (clusters !== undefined && (list || check)) throw new UsageError('--clusters does not go with --list or --check.');
  if (first !== undefined && clusters === undefined) throw new UsageError('--first needs --clusters.');
  if (!verify && (from ?? caFile) !== undefined) throw new UsageError('--from and --ca-file go with --verify.');
  assertOneStandardInput({ FILE: file, '--clusters': clusters, '--ca-file': caFile });

  const wanted = parseImages(image, { list, check });
  const namesEveryImage = wanted.size > 0 && [...wanted.values()].every(Boolean);
  if (exact && !(check && namesEveryImage)) {
    throw new UsageError('--exact goes with --check, and needs each image: --image VERSION=REF.');
  }
  return { ...given, check, from, wanted };
}

function parseImages(image: string[], { list, check }: BundlesOptions): Wanted {
  const wanted: Wanted = new Map();
  for (const argument of image) {
    const [, version, reference] = /^v?(1\.\d+)(?:=(.+))?$/s.exec(argument.trim()) ?? [];
    if (!version) throw new UsageError('--image takes a Kubernetes minor and an image, as in 1.34=REGISTRY/NAME:TAG.');
    if (list && reference) throw new UsageError(`With --list, name only the version: --image ${version}.`);
    if (!list && !check && !reference) throw new UsageError(`--image ${version} needs an image: ${version}=REF.`);
    if (wanted.has(version) && wanted.get(version) !== reference) {
      throw new UsageError(`--image gives ${version} twice, with different images.`);
    }
    wanted.set(version, reference);
  }
  return wanted;
}
