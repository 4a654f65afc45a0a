import { isIP } from 'node:net';
import * as z from 'zod';
import { parseDuration } from '../../../system/duration.ts';
import { isPort } from '../endpoint.ts';
import { textLike, textThat } from './building-blocks.ts';
import { isDnsName } from './names.ts';

const registryHost = /^(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(?::\d+)?$/i;
const repositoryPart = /^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*$/;
const exactVersion = /^v?(?:0|[1-9]\d*)\.(?:0|[1-9]\d*)\.(?:0|[1-9]\d*)(?:[-+][\w.+-]+)?$/;
const versionLabel = /^(?:latest|stable)(?:-[1-9](?:\.[1-9]\d?)?)?$/;

/** kubeadm gives an empty string its default, so the rule applies only to other text. */
function unsetOr(accepts: (text: string) => boolean, wanted: string): z.ZodType<string> {
  return textThat((text) => text === '' || accepts(text), wanted);
}

export function unsetOrOneOf(...choices: string[]): z.ZodType<string> {
  return unsetOr((text) => choices.includes(text), choices.join(' or '));
}

export const absolutePath = unsetOr((text) => text.startsWith('/'), 'an absolute path');
export const certificatePath = unsetOr((text) => /^\/.*\.crt$/.test(text), 'an absolute path that ends in .crt');
export const certificateKey = unsetOr((text) => /^[0-9a-f]{64}$/i.test(text), '64 hex digits');
export const dnsName = unsetOr(isDnsName, 'a DNS name in lower case');
export const timestamp = z.iso.datetime({ offset: true, error: 'It is not a time such as 2030-01-31T12:00:00Z.' });
export const tokenGroup = textLike(/^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$/, 'system:bootstrappers:NAME');

export const duration = textThat(
  (text) => parseDuration(text.replace(/^-/, '')) !== undefined,
  'a duration such as 4m',
);

export const altName = textThat(
  (text) => isIP(text) !== 0 || isDnsName(text.replace(/^\*\./, '')),
  'an IP address, or a DNS name in lower case',
);

export const kubernetesVersion = unsetOr((text) => {
  const version = text.replace(/^(?:release|ci)\//, '');
  return exactVersion.test(version) || versionLabel.test(version);
}, 'a whole version such as v1.34.3');

export const imageRepository = unsetOr((text) => {
  const [first = '', ...rest] = text.split('/');
  const startsWell = registryHost.test(first) || repositoryPart.test(first);
  return startsWell && rest.every((part) => repositoryPart.test(part));
}, 'an image repository with no scheme, tag or final "/"');

export const hostAndPort = unsetOr((text) => {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(text) ?? [];
  const host = bracketed ?? plain ?? text;
  const hasValidPort = port === undefined || isPort(Number(port));
  return hasValidPort && (isIP(host) !== 0 || isDnsName(host));
}, 'a lower-case host or host:port, with no scheme');
