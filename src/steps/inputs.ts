import { createHash } from 'node:crypto';
import * as z from 'zod';
import { etcdPod } from '../etcd/client/pod.ts';
import { readManifest } from '../kubeadm/outputs.ts';
import { probe } from '../node/pods.ts';
import type { Facts } from '../node/state.ts';
import type { Context } from '../node/step.ts';

/** Whether the manifests must be made again, and what to record once they are current. */
export type Currency = { isOutdated: boolean; facts: Facts };

const withNames = z.object({ apiServer: z.object({ certSANs: z.array(z.string()) }) });

/** Compares the inputs that kubeadm has now with those that it made the manifests from. */
export async function currencyOf(context: Context, configuration: object | undefined): Promise<Currency> {
  const { files, profile, state, env } = context;
  const proxy = Object.entries(env).filter(([name]) => /_proxy$/i.test(name));
  // A patch is one of the user-data's files.
  const userFiles = profile.userFiles.map(({ path, content }) => [path, content.toString('base64')]);
  const inputs = JSON.stringify([configuration, profile.kubeadm?.documents, userFiles, proxy.sort()]);
  const preparedFrom = createHash('sha256').update(inputs).digest('hex').slice(0, 16);
  if (!state.preparedFrom) {
    // Stock or an earlier release made them, from inputs that we do not know. A live API server is left alone.
    return { isOutdated: (await probe(context, 'kube-apiserver', 'live')) !== undefined, facts: { preparedFrom } };
  }
  const isOutdated = state.preparedFrom !== preparedFrom;
  const hasOutdatedEtcd = isOutdated && readManifest(files, etcdPod) !== undefined;
  return { isOutdated, facts: { preparedFrom, ...(hasOutdatedEtcd && { hasOutdatedEtcd }) } };
}

/** The further names that a ClusterConfiguration wants in the API server's certificate. */
export function extraNamesIn(configuration: unknown): string[] {
  return withNames.safeParse(configuration).data?.apiServer.certSANs ?? [];
}
