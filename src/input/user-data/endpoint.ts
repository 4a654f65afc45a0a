import { isIPv6 } from 'node:net';

export const defaultApiPort = 6443;

/** `host`, `host:port`, an IPv6 address with or without brackets, or an https URL, as `host:port`. */
export function normaliseEndpoint(text: string, defaultPort: number): string | undefined {
  if (text.length > 300) return undefined;
  if (isIPv6(text)) return `[${text}]:${defaultPort}`;
  const [, scheme, host, port] = /^(https:\/\/)?(\[[^\]]+\]|\w[\w.-]*)(?::(\d{1,5}))?\/?$/.exec(text) ?? [];
  if (!host || (host.startsWith('[') && !isIPv6(host.slice(1, -1)))) return undefined;
  const number = Number(port ?? (scheme ? 443 : defaultPort));
  return isPort(number) ? `${host}:${number}` : undefined;
}

export function isPort(value: unknown): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= 1 && value <= 65535;
}
