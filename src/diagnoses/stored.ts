// Earlier releases stored a cure's command as text. This file reads what they stored, and no other knows of them.

import { isMapping } from '../system/mapping.ts';
import { type Action, checkAction, simpleKinds, type Voter } from './actions.ts';
import { commandsOf } from './commands.ts';

/** The groups of a pattern are the action's values. */
const patterns: [Action['kind'], RegExp][] = [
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

/** A reviver for `JSON.parse`, which turns each stored command into its action. One that has none is quoted. */
export function withActions(_key: string, value: unknown): unknown {
  if (!isMapping(value)) return value;
  const { command, runsOn, first, removeCommand, ...rest } = value;
  const removal = typeof removeCommand === 'string' && actionOf(removeCommand);
  if (removeCommand) return removal ? { ...rest, removal } : value;
  if (typeof command !== 'string' || rest.action) return rest;
  const action = actionOf(command);
  if (action || typeof rest.seen !== 'string') return { ...rest, action };
  return { ...rest, seen: `${rest.seen}\nIt came with a command that was not understood: ${command}` };
}

function actionOf(command: string): Action | undefined {
  const simple = simpleKinds.find((kind) => commandsOf({ kind }).at(-1)?.command === command);
  if (simple) return { kind: simple };
  const [kind, pattern] = patterns.find(([, candidate]) => candidate.test(command)) ?? [];
  const [through, ...others] = command.split('; ').map(voterIn);
  // The check keeps only the values that this kind has.
  return checkAction({
    kind,
    ...pattern?.exec(command)?.groups,
    installer: command.startsWith('kubectl ') ? 'kubeadm' : 'etcdadm',
    through,
    voters: others.slice(0, -1),
    pods: command.match(/(?<=static-pods\.)[\w-]+/g),
  });
}

function voterIn(etcdctl: string): Voter {
  return { name: / exec etcd-(\S+) -- /.exec(etcdctl)?.[1], clientUrl: / --endpoints '?([^\s']+)/.exec(etcdctl)?.[1] };
}
