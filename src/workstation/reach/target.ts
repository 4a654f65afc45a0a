import { execa } from 'execa';
import * as z from 'zod';
import type { ClusterFlags } from '../../diagnoses/commands.ts';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { nearest } from '../../input/nearest.ts';
import { withoutUserInfo } from '../../redaction/secrets.ts';
import { type Kubectl, runKubectl } from './kubectl.ts';

/** A cluster that has been chosen, but not yet asked anything. */
export type Target = { name: string; server: string; kubectl: Kubectl; plugin?: string };

const named = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.array(z.object({ name: z.string(), ...shape })).nullish();

const configSchema = z.object({
  'current-context': z.string().optional(),
  contexts: named({ context: z.object({ cluster: z.string(), user: z.string().optional() }) }),
  clusters: named({ cluster: z.object({ server: z.string() }) }),
  users: named({ user: z.object({ exec: z.object({ command: z.string() }).nullish() }) }),
});

const unusable = (seen: string, cause?: unknown): DiagnosedError =>
  new DiagnosedError(diagnose('kubeconfig-unusable', seen), { cause });

/** Chooses the cluster as kubectl does. The context is then pinned, so that `use-context` elsewhere cannot move us. */
export async function resolveTarget({ kubeconfig, context }: ClusterFlags, signal: AbortSignal): Promise<Target> {
  const fileFlags = kubeconfig ? [`--kubeconfig=${kubeconfig}`] : [];
  const config = await viewConfig({ flags: fileFlags }, signal);
  const source = kubeconfig || process.env.KUBECONFIG || '~/.kube/config';
  const names = (config.contexts ?? []).map(({ name }) => name);
  // kubectl would go on to try localhost:8080.
  if (names.length === 0) throw unusable(`${source} is missing, or has no context.`);

  const name = context || config['current-context'];
  if (!name) throw unusable(`${source} has no current context. It has ${names.join(', ')}.`);
  const chosen = config.contexts?.find((entry) => entry.name === name)?.context;
  if (!chosen) throw unusable(`${source} has no context "${name}". Did you mean ${nearest(name, names)}?`);
  const server = config.clusters?.find((entry) => entry.name === chosen.cluster)?.cluster.server;
  if (!server) throw unusable(`Context "${name}" names the cluster "${chosen.cluster}", which has no server.`);

  const plugin = config.users?.find((entry) => entry.name === chosen.user)?.user.exec?.command;
  return { name, server: withoutUserInfo(server), plugin, kubectl: { flags: [...fileFlags, `--context=${name}`] } };
}

async function viewConfig(kubectl: Kubectl, signal: AbortSignal): Promise<z.infer<typeof configSchema>> {
  try {
    return configSchema.parse(JSON.parse(await runKubectl(kubectl, ['config', 'view', '--output=json'], { signal })));
  } catch (error) {
    const isAboutFile = error instanceof DiagnosedError && error.diagnosis.id !== 'kubectl-missing';
    throw isAboutFile ? unusable(error.diagnosis.seen, error) : error;
  }
}

/** Gives a credential plugin the terminal once, with no deadline, so that it can ask its questions and cache the result. */
export async function logIn({ plugin, kubectl }: Target, signal: AbortSignal): Promise<void> {
  if (!plugin || !process.stdin.isTTY) return;
  const args = [...kubectl.flags, 'get', '--raw=/version', '--request-timeout=3s'];
  await execa('kubectl', args, { stdio: ['inherit', 'ignore', 'inherit'], cancelSignal: signal, reject: false });
  signal.throwIfAborted();
}
