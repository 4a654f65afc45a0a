import type { Lab } from './lab.ts';
import { filesUnder, nodeLogs } from './logs.ts';
import type { LabNode } from './node.ts';

/** Strings to look for, each with the name of the secret it gives away. */
export type Needles = Map<string, string>;

/** How `secret` reads inside longer base64 text, at each of the three alignments. */
function base64Forms(secret: string): string[] {
  return [0, 1, 2].map((skip) => {
    const bytes = Buffer.from(secret).subarray(skip);
    return bytes.subarray(0, bytes.length - (bytes.length % 3)).toString('base64');
  });
}

/** Lines of a PEM key that hold private numbers. An RSA key's first half is public, and an EC key's second. */
function privateLines(pem: string): string[] {
  const body = pem.match(/PRIVATE KEY-----\n([^-]+)/)?.[1] ?? '';
  const lines = body.split('\n').filter((line) => line.length === 64);
  return lines.length > 10 ? lines.slice(lines.length / 2) : lines.slice(0, 1);
}

export function needlesFor(keys: [string, string][], words: [string, string][]): Needles {
  const plain = [...keys.flatMap(([name, pem]) => privateLines(pem).map((line) => [name, line] as const)), ...words];
  return new Map(plain.flatMap(([name, text]) => [text, ...base64Forms(text)].map((form) => [form, name] as const)));
}

function keysOn(node: LabNode): [string, string][] {
  const folders = ['/var/lib/kubeadm', '/var/lib/etcd/pki', '/var/lib/kubelet/pki'];
  const files = folders.flatMap((folder) => filesUnder(node.path(folder), (name) => /\.(key|conf|pem)$/.test(name)));
  return files.map(([path, text]) => {
    const embedded = text.match(/client-key-data: (\S+)/)?.[1];
    return [`${path} of ${node.name}`, embedded ? Buffer.from(embedded, 'base64').toString() : text];
  });
}

function wordsOn(node: LabNode): [string, string][] {
  const written = [node.settings(), ...node.transactions.map(({ change }) => change)];
  const tokens = [node.token, ...written.map((settings) => settings?.kubernetes?.['bootstrap-token'])];
  const password = node.settings().network?.['https-proxy']?.match(/:([^:/@]+)@/)?.[1];
  return [
    ...tokens.flatMap((token): [string, string][] => (token?.[7] ? [[`a token of ${node.name}`, token.slice(7)]] : [])),
    ...(password ? [['the proxy password', password] as [string, string]] : []),
  ];
}

/** The run's real keys, tokens and passwords, plain and in base64. */
export function labSecrets(lab: Lab): Needles {
  const clusterKeys = Object.entries(lab.pki).map(([name, { key }]): [string, string] => [`the ${name} key`, key]);
  const extra = lab.secrets.map((secret): [string, string] => ['a secret of the scenario', secret]);
  return needlesFor([...lab.nodes.flatMap(keysOn), ...clusterKeys], [...lab.nodes.flatMap(wordsOn), ...extra]);
}

/** The names of the secrets that `text` holds. */
export function secretsIn(text: string, needles: Needles): string[] {
  // One pass over the text, however many needles: a long run has thousands.
  const found = new Set<string>();
  const shortest = Math.min(...new Set([...needles.keys()].map((needle) => needle.length)));
  const byStart = new Map<string, string[]>();
  for (const needle of needles.keys()) {
    const start = needle.slice(0, shortest);
    byStart.set(start, [...(byStart.get(start) ?? []), needle]);
  }
  for (const { 0: word, index } of text.matchAll(new RegExp(`\\S{${shortest},}`, 'g'))) {
    for (let at = 0; at + shortest <= word.length; at++) {
      for (const needle of byStart.get(word.slice(at, at + shortest)) ?? []) {
        if (text.startsWith(needle, index + at)) found.add(needles.get(needle) ?? '');
      }
    }
  }
  return [...found];
}

/** Searches the logs of every node, and says where each secret was found. */
export async function findLeaks(lab: Lab): Promise<string[]> {
  const needles = labSecrets(lab);
  const leaks: string[] = [];
  for (const node of lab.nodes.filter(({ mayLeak }) => !mayLeak)) {
    const logs = await nodeLogs(node);
    if (secretsIn(Object.values(logs).join('\n'), needles).length === 0) continue;
    for (const [file, text] of Object.entries(logs)) {
      leaks.push(...secretsIn(text, needles).map((secret) => `${node.name}/${file} holds ${secret}`));
    }
  }
  return leaks;
}
