import { bakedEnvironment } from '../workstation/adopt/baked-settings.ts';
import { UsageError } from '../workstation/bundles/failure.ts';
import { assertOneStandardInput, registryOption } from './manifest-command.ts';

export type AdoptOptions = {
  kube?: string[];
  to?: string;
  from?: string;
  clusters?: string;
  mirror?: string;
  undo?: boolean;
  verify?: boolean;
  layer?: string;
  set?: string[];
  caFile?: string;
  dryRun?: boolean;
  json?: boolean;
};

export type AdoptRequest = AdoptOptions & { versions: string[]; environment: string[] };

export function parseAdoptOptions(file: string, options: AdoptOptions): AdoptRequest {
  const { clusters, undo, verify, layer, set = [], caFile, dryRun } = options;
  const to = registryOption('--to', options.to);
  const from = registryOption('--from', options.from);
  const mirror = registryOption('--mirror', options.mirror);

  if (Boolean(to) === Boolean(mirror)) throw new UsageError('Give either --to REGISTRY/PATH or --mirror MIRROR.');
  if (to && undo) throw new UsageError('--undo goes with --mirror. Otherwise, roll out the stock manifest again.');
  if (to && verify) throw new UsageError('--verify goes with --mirror. Otherwise, use bundles --verify.');
  if (mirror && (from ?? clusters) !== undefined) throw new UsageError('--from and --clusters go with --to.');
  if (verify && (undo || dryRun)) throw new UsageError('--verify only reads, and takes neither --undo nor --dry-run.');
  if (undo && (layer !== undefined || set.length > 0)) throw new UsageError('--undo takes neither --layer nor --set.');
  if (verify && layer === undefined && set.length > 0) throw new UsageError('With --verify, --set needs --layer.');
  assertOneStandardInput({ FILE: file, '--clusters': clusters, '--ca-file': caFile });

  const versions = parseVersions(options.kube ?? []);
  return { ...options, to, from, mirror, versions, environment: bakedEnvironment(set) };
}

function parseVersions(words: string[]): string[] {
  const versions = words.flatMap((word) => word.split(',')).map((word) => word.trim().replace(/^v/, ''));
  if (versions.length === 0 || !versions.every((version) => /^1\.\d+$/.test(version))) {
    throw new UsageError('Name each Kubernetes minor that you run, as in --kube 1.33 --kube 1.34.');
  }
  return [...new Set(versions)];
}
