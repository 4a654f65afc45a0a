import { parse } from 'yaml';
import { failure } from './failure.ts';

const reference =
  /^(?<host>(?:[a-zA-Z0-9.-]+|\[[0-9a-fA-F:]+\])(?::\d+)?)\/(?<path>[a-z0-9]+(?:(?:[._/]|__|-+)[a-z0-9]+)*)(?::(?<tag>\w[\w.-]{0,127}))?(?<digest>@sha256:[0-9a-f]{64})?$/;

/** A stock tag names the EKS Distro release, then the EKS Anywhere release or development build. */
const stockTag = /^v1-(\d+)-\d+-eks-a-(\d+|v[\d.]+-dev[\w.-]*build\.\d+)$/;

/** `adopt --mirror` keeps the stock image under its tag with this ending. */
const keptSuffix = /-stock(?:-[0-9a-f]{12})?$/;

/** A malformed reference has no parts. */
export function parseImage(image: string): { host?: string; path?: string; tag?: string; digest?: string } {
  return reference.exec(image)?.groups ?? {};
}

/** The Kubernetes minor and the EKS Anywhere release that a stock image's tag names. */
export function stockTagOf(image: string): { minor: string; release: string } | undefined {
  const [, minor, release] = stockTag.exec(parseImage(image).tag ?? '') ?? [];
  return release && isStock(image) ? { minor: `1.${minor}`, release } : undefined;
}

/** The registry is ignored, so that a mirrored stock image counts as stock too. */
export function isStock(image: string): boolean {
  const { path = '', tag } = parseImage(image);
  if (tag === undefined || tag === 'latest') return /(^|\/)eks-anywhere\/bottlerocket-bootstrap$/.test(path);
  return /(^|\/)bottlerocket-bootstrap$/.test(path) && stockTag.test(tag.replace(keptSuffix, ''));
}

/** The Kubernetes minors in a tag. Only 1.20 and later count, so 1.2.3, v0.1.33 and 2026-1-30 name none. */
function minorsNamedBy(tag: string): string[] {
  const stock = /v1-(\d+)-\d+-eks-a-/.exec(tag);
  if (stock) return [`1.${stock[1]}`];
  const dotted = /\d+(?:\.\d+)+/g;
  const numbers = [...(tag.match(dotted) ?? []), ...(tag.replace(dotted, ' ').match(/\d+(?:[-_]\d+)+/g) ?? [])];
  return numbers.flatMap((number) => /^1\D([2-9]\d)(?!\d)/.exec(number)?.slice(1) ?? []).map((minor) => `1.${minor}`);
}

/** Refuses an image that nodes of this Kubernetes version could not pull or should not run. */
export function assertUsableImage(version: string, image: string): void {
  const invalid = (why: string): Error => failure('bundles-image-invalid', `The image for ${version} ${why}.`);
  // These messages do not quote the reference, because a malformed one may hold a password.
  const { host, tag, digest } = parseImage(image);
  if (!host && image.includes('/')) throw invalid('is not a valid reference (lower-case name, no scheme, no login)');
  if (!host || !/[.:]|^localhost$/.test(host)) throw invalid('names no registry, and containerd assumes none');
  if (!tag && !digest) throw invalid('has no tag, and EKS Anywhere splits the reference at its last colon');
  if (!tag) return;

  const minors = minorsNamedBy(tag);
  if (minors.length > 0 && !minors.includes(version)) {
    const seen = `${image} is given for Kubernetes ${version}, but its tag names ${minors.join(' and ')}.`;
    throw failure('bundles-image-other-minor', seen);
  }
  if (!digest && !staysTextInYaml(tag)) {
    throw invalid(`has the tag ${tag}, which EKS Anywhere writes into YAML without quotes, where it is not a string`);
  }
}

/** The host pulls from a private ECR registry only with AWS credentials, and then skips its mirrors and logins. */
export function assertNotPrivateEcr(image: string): void {
  if (!/\.dkr[.-]ecr(?:-fips)?\./.test(parseImage(image).host ?? '')) return;
  const seen = 'It is in a private ECR registry, and a vSphere node has no AWS credentials.';
  throw failure('bundles-image-unpullable', seen, image);
}

function staysTextInYaml(tag: string): boolean {
  const value: unknown = parse(tag, { version: '1.1' });
  // Go's parser leaves dates as text.
  return typeof value === 'string' || value instanceof Date;
}
