import { parse, stringify } from 'yaml';
import { isHarmlessFlag, isHarmlessVariable } from './harmless.ts';
import { redactQuoted, rememberWithheld } from './quoted.ts';
import { redact, redacted, withoutUserInfo } from './secrets.ts';

type Withhold = (value: unknown) => string;

const container = String.raw`spec\.(?:initC|c)ontainers`;
const handler = String.raw`${container}\.(?:\w+Probe|lifecycle\.\w+)`;

/** The dotted paths of the values that are shown. A list adds nothing to a path. */
const harmlessField = new RegExp(
  `^(?:${[
    'apiVersion|kind',
    String.raw`metadata\.(?:name|namespace)`,
    String.raw`metadata\.labels\.(?:app|component|k8s-app|tier)`,
    String.raw`metadata\.annotations\.kubeadm\.kubernetes\.io/.*`,
    String.raw`spec\.(?:dnsPolicy|priority|priorityClassName|restartPolicy|terminationGracePeriodSeconds)`,
    String.raw`spec\.(?:hostAliases|securityContext|tolerations)\..*`,
    String.raw`spec\.volumes\.(?:name|hostPath\.\w+|emptyDir\.\w+)`,
    String.raw`${container}\.(?:name|image|imagePullPolicy|restartPolicy|workingDir)`,
    String.raw`${container}\.(?:ports|resources|securityContext|volumeMounts)\..*`,
    String.raw`${container}\.env\.(?:name|valueFrom\..*)`,
    String.raw`${handler}\.(?:\w+Seconds|\w+Threshold|\w+\.(?:host|port|scheme)|httpGet\.httpHeaders\.name)`,
  ].join('|')})$`,
);
const commandField = new RegExp(String.raw`^(?:${container}\.(?:command|args)|${handler}\.exec\.command)$`);
const variableField = new RegExp(String.raw`^${container}\.env$`);
const probePathField = new RegExp(String.raw`^${handler}\.httpGet\.path$`);

const unparsed = '# Withheld: it does not parse, so its secrets cannot be found.\n';
const healthPath = /^\/?(?:(?:health|live|ready|ping|metrics)z?(?:\/[a-z-]+)?)?(?:\?|$)/;
const harmlessQuery = /^(?:(?:verbose|exclude=[\w/-]+|serializable=\w+)(?:&|$))*$/;
/** A short option, or a subcommand of kube-vip or of the pod that pulls etcd's image. */
const harmlessWord = /^(?:-[a-zA-Z]|-e?xc|-ec|--|manager|version)$/;

/**
 * A pod's manifest with its whole shape, but only the values that are known to be harmless, and no comments.
 * `redactQuoted` learns the values that were withheld.
 */
export function publicManifest(manifest: string): string {
  const withheld: string[] = [];
  const withhold: Withhold = (value) => {
    withheld.push(String(value));
    return redacted;
  };
  try {
    const pod: unknown = parse(manifest, { logLevel: 'error' });
    if (pod?.constructor !== Object) return unparsed;
    // This throws too, if an alias makes the document endless.
    const shown = stringify(publicValue(pod, '', withhold), { lineWidth: 0 });
    for (const value of withheld) rememberWithheld(value, shown);
    return shown;
  } catch {
    return unparsed;
  }
}

function publicValue(value: unknown, path: string, withhold: Withhold): unknown {
  if (value === null || typeof value === 'boolean') return value;
  if (Array.isArray(value)) {
    if (commandField.test(path)) return publicCommand(value.map(String), path.endsWith('command'), withhold);
    return value.map((item) => publicValue(item, path, withhold));
  }
  if (typeof value === 'object') {
    const name = 'name' in value ? String(value.name) : '';
    const entries = Object.entries(value).map(([key, item]) => {
      if (key === 'value' && variableField.test(path)) return [key, publicVariable(name, item, withhold)];
      return [key, publicValue(item, path ? `${path}.${key}` : key, withhold)];
    });
    return Object.fromEntries(entries);
  }
  if (probePathField.test(path) && healthPath.test(String(value))) return publicProbePath(String(value), withhold);
  return harmlessField.test(path) ? value : withhold(value);
}

function publicProbePath(given: string, withhold: Withhold): string {
  const [path = '', query] = given.split(/\?(.*)/s);
  return query === undefined || harmlessQuery.test(query) ? given : `${path}?${withhold(query)}`;
}

function publicVariable(name: string, value: unknown, withhold: Withhold): string {
  const text = String(value ?? '');
  if (!isHarmlessVariable(name, text)) return withhold(text);
  const shown = /_proxy$/i.test(name) ? withoutUserInfo(text) : redactQuoted(text);
  if (shown !== text) withhold(text);
  return shown;
}

function publicCommand(words: string[], startsWithProgram: boolean, withhold: Withhold): string[] {
  return words.map((word, index) => {
    const [, dashes, name, value] = /^(--?)([a-z][a-z\d.-]*)(?:=(.*))?$/s.exec(word) ?? [];
    if (name && value !== undefined) {
      return `${dashes}${name}=${isHarmlessFlag(name, value) ? redactQuoted(value) : withhold(value)}`;
    }
    const isProgram = startsWithProgram && index === 0 && /^[\w./-]+$/.test(word);
    // With a single dash, as in `-psecret`, the value may be part of the word.
    if (isProgram || dashes === '--' || harmlessWord.test(word)) return redact(word);
    const flagBefore = /^--([\w.-]+)$/.exec(words[index - 1] ?? '')?.[1];
    return flagBefore && isHarmlessFlag(flagBefore, word) ? redactQuoted(word) : withhold(word);
  });
}
