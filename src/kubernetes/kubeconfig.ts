import { parse } from 'yaml';
import * as z from 'zod';
import { unlessThrows } from '../system/errors.ts';
import { memoize } from '../system/memoize.ts';
import type { Tls } from '../system/network/http.ts';
import { isKeyPair } from '../system/pki.ts';

const base64 = z.string().transform((text) => Buffer.from(text, 'base64').toString());
const clusterSchema = z.object({ cluster: z.object({ server: z.string(), 'certificate-authority-data': base64 }) });
const userSchema = z.object({ user: z.object({ 'client-certificate-data': base64, 'client-key-data': base64 }) });

const clustersSchema = z.object({ clusters: z.tuple([clusterSchema], z.unknown()) });
const kubeconfigSchema = clustersSchema.extend({ users: z.tuple([userSchema], z.unknown()) });

export type Kubeconfig = { server: string; tls: Required<Tls> };

/** A kubeconfig as kubeadm writes it. Undefined unless it is whole, down to a key that fits its certificate. */
export const parseKubeconfig = memoize((text: string | undefined): Kubeconfig | undefined => {
  const config = kubeconfigSchema.safeParse(unlessThrows(() => parse(text ?? ''))).data;
  if (!config) return undefined;
  const { server, 'certificate-authority-data': ca } = config.clusters[0].cluster;
  const { 'client-certificate-data': cert, 'client-key-data': key } = config.users[0].user;
  return isKeyPair(cert, key) ? { server, tls: { ca, cert, key } } : undefined;
});

export function caOfKubeconfig(text: string): string {
  return clustersSchema.parse(parse(text)).clusters[0].cluster['certificate-authority-data'];
}
