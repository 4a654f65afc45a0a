/** What `make layer` puts where, as paths in the layer's archive. */
export const layerPaths = {
  home: 'opt/bootstrapctl',
  launcher: 'usr/local/bin/bootstrapctl',
  /** Gives the version, description and licence for the image's labels. */
  identity: 'opt/bootstrapctl/program/package.json',
};

/** Where `make layer` writes, within a checkout. */
export const checkoutLayerFolder = 'build/layer';

export function layerFileName(version: string): string {
  return `bootstrapctl-layer-${version}.tar.gz`;
}
