import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { cached, fileStamp } from '../parts/cache.ts';

const NAMES = ['core', 'kubeadm-bootstrap', 'kubeadm-control-plane'] as const;
export type ProviderName = (typeof NAMES)[number];

interface WebhookClient {
  service?: { path: string };
  url?: string;
  caBundle?: string;
}

/** One object of a provider's components, with the places where it may name a webhook. */
export interface Component {
  kind: string;
  metadata: { name: string };
  spec?: { conversion?: { webhook?: { clientConfig: WebhookClient } } };
  webhooks?: { clientConfig: WebhookClient }[];
}

/** One of Cluster API's controllers. */
export interface Provider {
  name: ProviderName;
  program: string;
  components: Component[];
}

/** Reads a folder that holds each controller as NAME, and its components as NAME.yaml. */
export async function readProviders(given: string): Promise<Provider[]> {
  const folder = resolve(given);
  const files = NAMES.flatMap((name) => [name, `${name}.yaml`]);
  const missing = files.filter((file) => !existsSync(join(folder, file)));
  if (missing.length > 0) throw new Error(`the Cluster API folder ${folder} lacks ${missing.join(', ')}`);

  return Promise.all(
    NAMES.map(async (name) => {
      const program = join(folder, name);
      return { name, program, components: await readComponents(name, `${program}.yaml`) };
    }),
  );
}

/** A megabyte of YAML takes seconds to parse, so the cache keeps it as JSON. */
async function readComponents(name: string, file: string): Promise<Component[]> {
  const folder = await cached(`components-${name}`, [await fileStamp(file)], async (target) => {
    const documents = parseAllDocuments(await readFile(file, 'utf8'));
    const [error] = documents.flatMap(({ errors }) => errors);
    if (error) throw new Error(`${file} is not valid YAML: ${error.message}`, { cause: error });
    const components = documents.map((document) => document.toJS()).filter(Boolean);
    await writeFile(join(target, 'components.json'), JSON.stringify(components));
  });
  return JSON.parse(await readFile(join(folder, 'components.json'), 'utf8'));
}

/** Points a component's webhooks at a URL, since the lab's management cluster has no Services. */
export function redirectWebhooks(component: Component, origin: string, caCertificate: string): void {
  const webhooks = [...(component.webhooks ?? []), component.spec?.conversion?.webhook];
  for (const webhook of webhooks) {
    if (!webhook) continue;
    const url = `${origin}${webhook.clientConfig.service?.path}`;
    webhook.clientConfig = { url, caBundle: btoa(caCertificate) };
  }
}
