import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { podImages } from '../cluster/kubeadm-config.ts';
import type { Lab } from '../lab.ts';
import type { ImageChoice, NodeOptions } from '../options.ts';
import { release } from '../parts/kubernetes.ts';
import { podImageConfig, programOf } from '../parts/pod-images.ts';
import { ballastLayer, cachedLayer, folderLayer, type Layer } from './layers.ts';
import type { Registry } from './registry.ts';
import type { Image } from './storage.ts';

/** With this as `withhold`, a node has only the pause image, which Bottlerocket brings with it. */
export const PULLED_PODS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-vip'];

/** Estimates, in compressed megabytes, of what the real images hold and the lab has no copy of. */
const ESTIMATES = { 'minimal-base': 5, 'kube-vip': 20, 'amazon-linux': 62, etcdadm: 12, 'stock-entrypoint': 9 };

const PRODUCT_PATHS = ['opt/bootstrapctl', 'usr/local/bin/bootstrapctl'];

export interface ImageSize {
  /** Makes the image about as large as the real one. Otherwise it holds only what it needs to run. */
  realSize?: boolean;
}

const ballast = (lab: Lab, name: keyof typeof ESTIMATES) => ballastLayer(name, ESTIMATES[name], lab.release);

/** The full name of the pod image with this last name, as in `etcd`. */
export function podImageName(lab: Lab, program: string): string {
  const name = podImages(lab).find((image) => programOf(image) === program);
  if (!name) throw new Error(`the lab has no pod image ${program}`);
  return name;
}

export async function podImage(lab: Lab, program: string, { realSize }: ImageSize = {}): Promise<Image> {
  const { podLayer } = lab.site;
  const launchers = await cachedLayer([podLayer], (archive) => copyFile(join(podLayer, 'layer.tar'), archive));
  const weight = realSize ? [await ballast(lab, 'minimal-base'), await programLayer(lab, program)] : [];
  return { layers: [launchers, ...weight], config: podImageConfig(podImageName(lab, program)) };
}

/** The programs that the real image holds. The pod still runs the copy that all nodes share. */
function programLayer(lab: Lab, program: string): Promise<Layer> {
  if (program === 'kube-vip') return ballast(lab, program);
  if (program === 'etcd') return folderLayer(lab.etcdRelease.folder, ['etcd', 'etcdctl']);
  return folderLayer(lab.release.folder, [program]);
}

/** Serves these pod images under the names that the lab's clusters use. */
export async function putPodImages(
  lab: Lab,
  registry: Registry,
  programs = PULLED_PODS,
  size: ImageSize = {},
): Promise<Image[]> {
  const images = [];
  for (const program of programs) {
    const image = await podImage(lab, program, size);
    await registry.put(podImageName(lab, program), image);
    images.push(image);
  }
  return images;
}

/** An image for the host container: the stand-in for the stock image, with the product or an entrypoint on top. */
export async function hostImage(lab: Lab, choice: ImageChoice = {}, { realSize }: ImageSize = {}): Promise<Image> {
  const { registry } = lab.site;
  const unpacked = registry.images.get(await lab.imageSource(choice));
  const top = unpacked?.layers[0];
  if (!top) throw new Error(`the lab has no image for ${JSON.stringify(choice)}`);
  if (choice.image) return { layers: [await folderLayer(top)], config: unpacked.config };

  const weight = realSize ? [await ballast(lab, 'amazon-linux'), await ballast(lab, 'etcdadm')] : [];
  // The product's image is built on the stock one, so it holds the stock entrypoint too.
  if (realSize && !choice.entrypoint) weight.push(await ballast(lab, 'stock-entrypoint'));
  const base = await folderLayer(await registry.base(choice.imageKube ? await release(choice.imageKube) : lab.release));
  const added = await folderLayer(top, choice.entrypoint ? ['entrypoint'] : PRODUCT_PATHS);
  return { layers: [...weight, base, added], config: unpacked.config };
}

/** Options for a node whose host container is pulled from this name. */
export function pulling(source: string): NodeOptions {
  return { bottlerocket: { 'host-containers': { 'kubeadm-bootstrap': { source } } } };
}
