// Turns what earlier releases stored into today's form, as it is read.

import { isOwnPod } from '../redaction/own-pods.ts';
import { isMapping } from '../system/mapping.ts';
import { type CureAction, checkAction, simpleKinds, type Voter } from './actions.ts';
import { commandsOf } from './commands.ts';

type Stored = Record<string, unknown>;

/** The groups of a pattern are the action's values. */
const patterns: [CureAction['kind'], RegExp][] = [
  ['replace-token', / retry --token-stdin/],
  ['remove-member', /etcdctl .*member remove (?<memberId>\w+)$/],
  ['free-etcd-space', /etcdctl .* compact (?<revision>\d+);/],
  [
    'grant',
    /rolebinding (?<binding>\S+) (?:.*kubelet-api-admin --user='?(?<user>[^']+?)'? --dry)?(?:.* approve (?<request>\S+)$)?/,
  ],
  ['uncordon-node', /^kubectl uncordon (?<node>\S+)$/],
  ['delete-node', /^kubectl delete node (?<node>\S+)$/],
  ['approve-request', /^kubectl certificate approve (?<request>\S+)$/],
  ['delete-request', /^kubectl delete csr (?<request>\S+)$/],
  ['show-setting', /^apiclient get settings\.(?<setting>\S+)$/],
  ['use-api-server', /^apiclient set '?kubernetes\.api-server=(?<url>[^']+)'?$/],
  ['enable-static-pods', /^apiclient set kubernetes\.static-pods\./],
];

/** Where earlier releases began to quote a pod. */
const podQuote =
  /(?<pod>[\w.-]+) (?:keeps exiting \(restarts: \w+\)\.(?= It exits with:| Its log ends:)|is not healthy: \S+ answers \d+)/g;

/** A reviver for `JSON.parse`. */
export function migrate(_key: string, value: unknown): unknown {
  return isMapping(value) ? withOwedNews(withExcerpt(withAction(value))) : value;
}

/** A command was stored as text. One that matches no action is quoted. */
function withAction(stored: Stored): Stored {
  const { command, runsOn, first, removeCommand, ...rest } = stored;
  const removal = typeof removeCommand === 'string' && actionWithValues(removeCommand);
  if (removeCommand) return removal ? { ...rest, removal } : stored;
  if (typeof command !== 'string' || rest.action) return rest;
  const simple = simpleKinds.find((kind) => commandsOf({ kind }).at(-1)?.command === command);
  const action = simple ? { kind: simple } : actionWithValues(command);
  if (action || typeof rest.seen !== 'string') return { ...rest, action };
  return { ...rest, seen: `${rest.seen}\nIt came with a command that was not understood: ${command}` };
}

/** A pod's output was stored in `seen`. It now goes into `excerpt`, which is kept out of Events and bundles. */
function withExcerpt(stored: Stored): Stored {
  if (typeof stored.seen !== 'string' || stored.excerpt) return stored;
  const { ours, excerpt } = splitAtPodWords(stored.seen);
  return excerpt ? { ...stored, seen: ours, excerpt } : stored;
}

/** Splits a stored message into our own words, and those of a pod that is not ours. */
export function splitAtPodWords(text: string): { ours: string; excerpt?: string } {
  const match = [...text.matchAll(podQuote)].find(({ groups }) => !isOwnPod(groups?.pod ?? ''));
  if (!match) return { ours: text };
  const end = match.index + match[0].length;
  const excerpt = text.slice(end).trim();
  return /It exits with:|Its log ends:|It says:|failing checks:/.test(excerpt)
    ? { ours: text.slice(0, end), excerpt }
    : { ours: text };
}

/** News that was still to be sent was stored in `announced`, with the prefix `owed: `. */
function withOwedNews(stored: Stored): Stored {
  const keys = Array.isArray(stored.announced) ? stored.announced.map(String) : [];
  const announced = keys.filter((key) => !key.startsWith('owed: '));
  if (announced.length === keys.length) return stored;
  const endOf = keys.map((key) => /^owed: the end of (.*)/.exec(key)?.[1]).find(Boolean);
  return { ...stored, announced, owed: { success: keys.includes('owed: success'), endOf } };
}

function actionWithValues(command: string): CureAction | undefined {
  const [kind, pattern] = patterns.find(([, candidate]) => candidate.test(command)) ?? [];
  if (!pattern) return undefined;
  const [through, ...others] = command.split('; ').map(voterIn);
  // The check keeps only the values that this kind has.
  return checkAction({
    kind,
    ...pattern.exec(command)?.groups,
    installer: command.startsWith('kubectl ') ? 'kubeadm' : 'etcdadm',
    through,
    voters: others.slice(0, -1),
    pods: command.match(/(?<=static-pods\.)[\w-]+/g),
  });
}

function voterIn(etcdctl: string): Voter {
  return { name: / exec etcd-(\S+) -- /.exec(etcdctl)?.[1], clientUrl: / --endpoints '?([^\s']+)/.exec(etcdctl)?.[1] };
}
