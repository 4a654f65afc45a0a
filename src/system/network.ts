import { connect, isIP, isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';
import { readFile } from './files.ts';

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

function addressesOf(interfaceName: string): string[] {
  return (networkInterfaces()[interfaceName] ?? [])
    .filter(({ address, internal }) => !internal && !/^(?:fe80:|169\.254\.)/.test(address))
    .map(({ address }) => address);
}

export function ownAddresses(): string[] {
  return Object.keys(networkInterfaces()).flatMap(addressesOf);
}

/** The address that kubeadm and etcdadm choose when given none: the first on the default route's interface. */
export function defaultAddress(): string | undefined {
  const table = (path: string) => (readFile(path) ?? '').split('\n').map((line) => line.trim().split(/\s+/));
  const v4 = table('/proc/net/route').filter((route) => route[1] === '00000000' && route[7] === '00000000');
  const v6 = table('/proc/net/ipv6_route').filter((route) => /^0{32}$/.test(route[0] ?? '') && route[1] === '00');
  return [
    ...v4.flatMap((route) => addressesOf(route[0] ?? '').filter((address) => !isIPv6(address))),
    ...v6.flatMap((route) => addressesOf(route[9] ?? '').filter((address) => isIPv6(address))),
  ][0];
}

/** Opens and closes a TCP connection. Resolves to the address it left from, or undefined if none was made. */
export function tryConnect(url: string, timeout: number, from?: string): Promise<string | undefined> {
  return new Promise((resolve) => {
    const socket = connect({
      host: bareHost(url),
      port: Number(new URL(url).port || 443),
      localAddress: from,
      timeout,
    });
    const end = (source?: string): void => {
      socket.destroy();
      resolve(source);
    };
    socket.on('connect', () => end(socket.localAddress));
    socket.on('error', () => end()).on('timeout', () => end());
  });
}
