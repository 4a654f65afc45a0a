import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export const bundlesFile = fileURLToPath(new URL('fixtures/bundles.yaml', import.meta.url));
export const clustersFile = fileURLToPath(new URL('fixtures/clusters.yaml', import.meta.url));
export const manifest = readFileSync(bundlesFile, 'utf8');
export const clusters = readFileSync(clustersFile, 'utf8');

export const stock = 'stock.example.com/eks-anywhere/bottlerocket-bootstrap:v1-34-14-eks-a-112';
export const custom = 'registry.example.com/bootstrapctl:v0.1.0-k8s-1.34';
export const digestLine = '          imageDigest: sha256:cccc\n';
export const edited = manifest.replace(stock, custom).replace(digestLine, '');

export const source = (text) => ({ name: 'file', text, unreadable: 'bundles-unreadable' });
