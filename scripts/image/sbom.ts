import packageJson from '../../package.json' with { type: 'json' };
import type { BundledPackage } from './bundle.ts';
import type { NativePackage } from './package-records.ts';

export interface Inventory {
  native: NativePackage[];
  /** `process.versions` of the shipped Node. */
  nodeVersions: Record<string, string>;
  npm: BundledPackage[];
}

/** What Node compiles into itself. Its other parts are libraries of their own, or are not code. */
const PARTS_OF_NODE = /^(?:acorn|ada|amaro|llhttp|merve|nbytes|ncrypto|simdjson|simdutf|undici|uvwasi|v8)$/;

/** A CycloneDX document of the layer. It has no time or serial number, so that it is reproducible. */
export function sbomOf({ native, nodeVersions, npm }: Inventory): string {
  const product = { ...npmComponent(packageJson), type: 'application' };
  const components = [...native.map((one) => nativeComponent(one, nodeVersions)), ...npm.map(npmComponent)];
  const document = {
    bomFormat: 'CycloneDX',
    specVersion: '1.6',
    version: 1,
    metadata: { component: product },
    components,
    dependencies: [{ ref: product.purl, dependsOn: components.map(({ purl }) => purl) }],
  };
  return `${JSON.stringify(document, undefined, 2)}\n`;
}

function npmComponent({ name, version, license }: BundledPackage) {
  const purl = `pkg:npm/${name.replace('@', '%40')}@${version}`;
  return { type: 'library', 'bom-ref': purl, name, version, purl, licenses: [{ expression: license }] };
}

function nativeComponent(native: NativePackage, nodeVersions: Inventory['nodeVersions']) {
  const { name, version, license, purl, cpe, sha256, libraries } = native;
  // glibc's package describes its exceptions in words, which is no SPDX expression.
  const isExpression = !license.includes('WITH exceptions');
  return {
    type: name === 'node' ? 'application' : 'library',
    'bom-ref': purl,
    name,
    version,
    purl,
    cpe,
    licenses: [isExpression ? { expression: license } : { license: { name: license } }],
    properties: [
      { name: 'bootstrapctl:package-sha256', value: sha256 },
      ...libraries.map((library) => ({ name: 'bootstrapctl:library', value: library })),
    ],
    components: name === 'node' ? partsOfNode(nodeVersions) : undefined,
  };
}

function partsOfNode(nodeVersions: Inventory['nodeVersions']) {
  const parts = Object.entries(nodeVersions).filter(([name]) => PARTS_OF_NODE.test(name));
  return parts.map(([name, version]) => ({ type: 'library', name, version }));
}
