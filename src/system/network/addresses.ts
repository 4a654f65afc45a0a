import { isIP, isIPv6 } from 'node:net';

export function httpsUrl(host: string, port: number | string): string {
  return `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

export function bareHost(url: string): string {
  return new URL(url).hostname.replace(/^\[|\]$/g, '');
}

/** One spelling for each IPv6 address. */
export function canonicalAddress(address: string): string {
  return isIP(address) ? bareHost(httpsUrl(address, 1)) : address;
}

/** Whether the text has the address as a word of its own. 10.0.0.123 does not count for 10.0.0.12. */
export function listsAddress(text: string, address: string): boolean {
  const words = text.split(/[^\w.:]+/);
  return words.map(canonicalAddress).includes(canonicalAddress(address));
}
