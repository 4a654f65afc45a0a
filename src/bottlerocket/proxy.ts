import { proxyExceptions, proxyUrl } from '../system/network/proxy.ts';

/**
 * The proxy and its exceptions as the operator set them, read from the container's environment. After the operator's
 * exceptions, the host lists localhost, 127.0.0.1, the kubelet's API server and the cluster's domain. We write those
 * last two settings ourselves, so they differ from one start of the container to the next.
 */
export function configuredProxy(env: NodeJS.ProcessEnv): { url: string; exceptions: string[] } | undefined {
  const url = proxyUrl(env);
  if (!url) return undefined;
  const all = proxyExceptions(env);
  const hostsOwn = all.findLastIndex((entry, index) => entry === 'localhost' && all[index + 1] === '127.0.0.1');
  return { url, exceptions: hostsOwn < 0 ? all : all.slice(0, hostsOwn) };
}
