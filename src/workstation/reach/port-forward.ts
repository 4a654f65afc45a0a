import { once } from 'node:events';
import { execa } from 'execa';
import { request } from '../../system/network/http.ts';
import { unlessAborted } from '../../system/poll.ts';
import { type Kubectl, killGroup } from './kubectl.ts';

/** Fetches a URL on the loopback address of a pod in kube-system, which the API server's pod proxy cannot reach. */
export async function getFromPod(kubectl: Kubectl, pod: string, url: URL, signal: AbortSignal): Promise<string> {
  const args = ['port-forward', '--namespace=kube-system', '--address=127.0.0.1', `pod/${pod}`, `:${url.port}`];
  const options = { env: kubectl.env, stdin: 'ignore', reject: false, detached: true } as const;
  const forwarder = execa('kubectl', [...kubectl.flags, ...args], options);
  const stop = (): void => killGroup(forwarder);
  process.on('exit', stop);
  try {
    const firstWords = Promise.race([once(forwarder.stdout, 'data'), forwarder.then(({ stderr }) => stderr)]);
    const said = String(await unlessAborted(firstWords, signal));
    const address = /^Forwarding from (127\.0\.0\.1:\d+)/.exec(said)?.[1];
    if (!address) throw new Error(said);
    return (await request({ url: `http://${address}${url.pathname}`, tls: 'unverified', signal })).body;
  } finally {
    stop();
    process.off('exit', stop);
  }
}
