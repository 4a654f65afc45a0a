import { createDecipheriv } from 'node:crypto';
import { parse } from 'yaml';
import * as z from 'zod';
import { unlessThrows } from '../system/errors.ts';

const providerSchema = z.record(
  z.string(),
  z
    .object({
      name: z.string().optional(),
      keys: z.array(z.object({ name: z.string(), secret: z.string() })).optional(),
    })
    .nullable(),
);
const configSchema = z.object({
  resources: z.array(z.object({ resources: z.array(z.string()), providers: z.array(providerSchema) })),
});

type Provider = z.infer<typeof providerSchema>;

export const noEncryption: Provider[] = [{ identity: {} }];

/** The providers that an EncryptionConfiguration has for Secrets. Undefined if the text is no such thing. */
export function providersOfSecrets(text: string | undefined): Provider[] | undefined {
  const config = configSchema.safeParse(unlessThrows(() => parse(text ?? '', { logLevel: 'error' }))).data;
  const covering = config?.resources.filter(({ resources }) =>
    resources.some((resource) => ['secrets', '*.', '*.*'].includes(resource)),
  );
  return covering?.length === 0 ? noEncryption : covering?.flatMap(({ providers }) => providers);
}

/** What the providers lack to read a value from etcd, if anything. Of KMS and secretbox, only the name can be compared. */
export function lackingToRead(stored: Buffer, providers: Provider[]): string | undefined {
  const [prefix, kind = 'identity', name] = /^k8s:enc:(\w+):v\d+:([ -9;-~]+):/.exec(stored.toString('latin1')) ?? [];
  const ofKind = providers.filter((provider) => kind in provider).map((provider) => provider[kind]);
  if (!prefix) return ofKind.length > 0 ? undefined : 'the provider identity, for Secrets that are not encrypted';
  if (kind === 'kms') return ofKind.some((kms) => kms?.name === name) ? undefined : `the KMS provider ${name}`;
  const keys = ofKind.flatMap((provider) => provider?.keys ?? []).filter((key) => key.name === name);
  const fits = keys.some(
    ({ secret }) => !kind.startsWith('aes') || opens(kind, secret, stored.subarray(prefix.length)),
  );
  return fits ? undefined : `the cluster's ${kind} key ${name}`;
}

/** A stored object begins with a known word, or a brace, so its first block shows whether the key is right. */
function opens(kind: string, secret: string, data: Buffer): boolean {
  const key = Buffer.from(secret, 'base64');
  const [mode, nonceLength] = kind === 'aesgcm' ? ['gcm', 12] : ['cbc', 16];
  const start = unlessThrows(() =>
    createDecipheriv(`aes-${key.length * 8}-${mode}`, key, data.subarray(0, nonceLength))
      .update(data.subarray(nonceLength, nonceLength + 32))
      .toString('latin1'),
  );
  return ['k8s\0', '{"'].some((magic) => start?.startsWith(magic));
}
