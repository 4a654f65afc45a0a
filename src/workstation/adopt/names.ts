import { parseImage, stockTagOf } from '../bundles/image.ts';
import type { OurImage } from './compose.ts';
import { short } from './oci.ts';

/** A registry and perhaps a path in it, as users paste one. Undefined if it is neither. */
export function parsePrefix(text: string): string | undefined {
  const prefix = text.trim().replace(/^https:\/\/|\/+$/g, '');
  const { host = '' } = parseImage(`${prefix}/name:tag`);
  return /[.:]|^localhost$/.test(host) ? prefix : undefined;
}

/** Where a mirror serves an image. EKS Anywhere replaces the host, and keeps the path. */
export function inMirror(image: string, mirror: string): string {
  const { path, tag } = parseImage(image);
  return image.startsWith(`${mirror}/`) ? withTag(image, tag ?? '') : `${mirror}/${path}:${tag}`;
}

/** Where the stock image stays while a mirror serves ours under its name. */
export function keptName(stockName: string): string {
  return withTag(stockName, `${parseImage(stockName).tag}-stock`);
}

/** The tag ends with the image's digest, so other content never needs the same tag. */
export function ourTag(stockName: string, { layer, digest }: OurImage): string {
  const { minor, release } = stockTagOf(stockName) ?? {};
  const shortDigest = short(digest).replace('sha256:', '');
  return `v${layer.version.replaceAll('+', '-')}-k8s-${minor}-eks-a-${release}-${shortDigest}`;
}

export function withTag(image: string, tag: string): string {
  const { host, path } = parseImage(image);
  return `${host}/${path}:${tag}`;
}
