import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import type { LoadBalancer } from './load-balancer.ts';

/** The certificate that a server in the lab presents, for the caller to judge. */
export async function servedCertificate(
  balancer: LoadBalancer,
  address: string,
  port: number,
): Promise<X509Certificate> {
  const socket = connect({ socket: await balancer.dial(address, port), rejectUnauthorized: false });
  try {
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(10_000) });
    return new X509Certificate(socket.getPeerCertificate().raw);
  } finally {
    socket.destroy();
  }
}
