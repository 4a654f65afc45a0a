import { nearest } from '../nearest.ts';
import { shown } from '../text.ts';
import type { Field } from './field.ts';
import { optionalText } from './schemas.ts';
import type { EtcdadmConfig, RoleName } from './user-data.ts';

const roleNames: RoleName[] = ['ControlPlaneInit', 'ControlPlaneJoin', 'WorkerJoin', 'EtcdadmInit', 'EtcdadmJoin'];
const mostWords = 16;

export function readRuncmd(field: Field): { role: RoleName; words: string[] } | undefined {
  if (!field.isGiven) return field.refuse('runcmd-unknown', 'runcmd is missing or empty.');
  const text = field.parse(optionalText);
  if (!text) return undefined;
  const [name = '', ...words] = text.trim().split(/\s+/, mostWords);
  const role = roleNames.find((candidate) => candidate === name);
  if (!role) {
    const cure = `The nearest role is ${nearest(name, roleNames)}. The roles are ${roleNames.join(', ')}.`;
    return field.refuse('runcmd-unknown', `"${shown(name)}" is not a role.`, cure);
  }
  if (words.length > 0 && !role.startsWith('Etcdadm')) field.refuse('runcmd-arguments', `${role} takes no arguments.`);
  return { role, words };
}

/** The words are `REPOSITORY VERSION [CIPHERS]`. A join adds the members' URLs as its last word. */
export function readEtcdadmArguments(field: Field, role: RoleName, words: string[]): EtcdadmConfig {
  const refuse = (seen: string) => field.refuse('runcmd-arguments', seen);
  const [repository = '', version = '', ...rest] = words;
  const urls = role === 'EtcdadmJoin' ? rest.pop() : undefined;
  const [cipherSuites, ...extra] = rest;
  const endpoints = urls?.split(',', 64).filter(Boolean) ?? [];
  if (!version || extra.length > 0) {
    refuse(`${role} cannot take ${words.length} argument${words.length === 1 ? '' : 's'}.`);
  } else {
    if (!/^[\w[][\w.:/[\]-]*$/.test(repository)) refuse(`"${shown(repository)}" is not an image repository.`);
    if (!/^v?\d[\w.+@:-]*$/.test(version)) refuse(`"${shown(version)}" is not an etcd version.`);
    if (cipherSuites && !/^\w[\w,]*$/.test(cipherSuites)) refuse('The third argument is not a list of cipher suites.');
    if (role === 'EtcdadmJoin' && (endpoints.length === 0 || !endpoints.every(isMemberUrl))) {
      refuse("The last argument is not an etcd member's URL, such as https://10.0.0.5:2379.");
    }
  }
  // etcdadm puts the "v" back when it names the image.
  return { repository, version: version.replace(/^v/, ''), ...(cipherSuites && { cipherSuites }), endpoints };
}

function isMemberUrl(text: string): boolean {
  return /^https?:\/\/[^@]{1,300}$/.test(text) && URL.canParse(text);
}
