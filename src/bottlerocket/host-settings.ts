import * as z from 'zod';
import { BlockedError, diagnose } from '../diagnoses/diagnosis.ts';
import { CommandError, type RunCommand, type Scope } from '../system/command.ts';
import { SlowAnswerError } from '../system/errors.ts';
import { becomesTrue, childAbort, unlessAborted } from '../system/poll.ts';

const apiclient = '/usr/local/bin/apiclient';
const callTimeout = 15_000;
const freshFor = 5000;
export const renderTimeout = 2500;

const kubernetesSchema = z.object({
  'api-server': z.string().optional(),
  'cluster-certificate': z.string().optional(),
  'cluster-dns-ip': z.union([z.string(), z.array(z.string())]).optional(),
  'bootstrap-token': z.string().optional(),
  'authentication-mode': z.string().optional(),
  'standalone-mode': z.boolean().optional(),
  'server-certificate': z.string().optional(),
  'server-key': z.string().optional(),
  'hostname-override': z.string().optional(),
  'node-labels': z.record(z.string(), z.string()).optional(),
  'node-taints': z.record(z.string(), z.unknown()).optional(),
  'static-pods': z
    .record(z.string(), z.object({ manifest: z.string().optional(), enabled: z.boolean().optional() }))
    .optional(),
});

export type KubernetesSettings = z.infer<typeof kubernetesSchema>;

const answerSchema = z.object({ settings: z.record(z.string(), z.unknown()).default({}) });

/** Bottlerocket's settings. Writes go one at a time, because the host's appliers take no lock. */
export class HostSettings {
  readonly #run: RunCommand;
  readonly #timeout: number;
  readonly #lifetime: AbortSignal;
  #cache: { at: number; value: Promise<KubernetesSettings> } | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(run: RunCommand, lifetime: AbortSignal, patience = 1) {
    this.#timeout = callTimeout * patience;
    this.#run = run;
    this.#lifetime = lifetime;
  }

  async all(scope: Scope, prefix = 'settings'): Promise<Record<string, unknown>> {
    return answerSchema.parse(JSON.parse(await call(this.#run, this.#timeout, ['get', prefix], scope))).settings;
  }

  /** Steps look many times a second, so an answer is reused briefly. */
  kubernetes(scope: Scope): Promise<KubernetesSettings> {
    if (!this.#cache || performance.now() - this.#cache.at > freshFor) {
      // Several steps share the request, so it must outlive the one that asked first.
      const shared = { log: scope.log, signal: this.#lifetime };
      const value = this.all(shared, 'settings.kubernetes').then((all) => kubernetesSchema.parse(all.kubernetes ?? {}));
      value.catch(() => this.forget());
      this.#cache = { at: performance.now(), value };
    }
    return unlessAborted(this.#cache.value, scope.signal);
  }

  forget(): void {
    this.#cache = undefined;
  }

  /** One transaction. Values go on standard input, as they may be secret. It returns before the host has acted. */
  async send(settings: Record<string, unknown>, scope: Scope): Promise<void> {
    await call(this.#run, this.#timeout, ['apply'], scope, JSON.stringify({ settings }));
  }

  /** Writes, and returns once `isRendered` shows that the host has acted. */
  write(changes: KubernetesSettings, isRendered: () => boolean, scope: Scope): Promise<void> {
    const keys = Object.keys(changes['static-pods'] ?? changes).join(', ');
    const transact = async (): Promise<void> => {
      const before = await this.kubernetes(scope);
      try {
        await this.send({ kubernetes: changes }, scope);
      } finally {
        this.forget();
      }
      this.#cache = { at: performance.now(), value: Promise.resolve(merge(before, changes)) };
      if (await becomesTrue(isRendered, renderTimeout, scope.signal)) return;
      throw new BlockedError(diagnose('settings-not-rendered', `The host has not rendered the write of ${keys}.`));
    };
    const write = this.#lastWrite.then(transact, transact);
    this.#lastWrite = write;
    return write;
  }
}

function merge(before: KubernetesSettings, changes: KubernetesSettings): KubernetesSettings {
  const pods = { ...before['static-pods'] };
  for (const [name, pod] of Object.entries(changes['static-pods'] ?? {})) pods[name] = { ...pods[name], ...pod };
  return { ...before, ...changes, 'static-pods': pods };
}

async function call(
  run: RunCommand,
  timeout: number,
  args: string[],
  { signal, log }: Scope,
  input?: string,
): Promise<string> {
  const limit = childAbort(signal);
  const timer = setTimeout(() => limit.abort(new SlowAnswerError()), timeout);
  try {
    return await run(apiclient, args, { signal: limit.signal, log, input, quiet: true });
  } catch (error) {
    // A refused value would be refused again; anything else may pass.
    if (!(error instanceof CommandError) || signal.aborted || /Status 400|data model/.test(error.message)) throw error;
    const cause: unknown = limit.signal.reason ?? error;
    throw new BlockedError(diagnose('settings-api-unavailable', error.message), { cause });
  } finally {
    clearTimeout(timer);
    limit.abort();
  }
}
