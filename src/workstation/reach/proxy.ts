import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { execa } from 'execa';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { type HttpResponse, request } from '../../system/network/http.ts';
import { unlessAborted } from '../../system/poll.ts';
import { inPrivateFolder, withCleanUp } from './clean-up.ts';
import { explainFailure } from './failures.ts';
import { type Kubectl, killGroup, kubectlMissing } from './kubectl.ts';

/** Makes a GET, or with a body a POST unless it is a patch, with the user's credentials. */
export type Send = (path: string, body?: unknown, isPatch?: boolean) => Promise<HttpResponse>;

/**
 * Runs `kubectl proxy` while `use` lasts. One process then serves every request, with all that kubectl knows of
 * logins and proxies. It listens on a socket in a private folder, since any local user could reach a port.
 */
export function throughProxy<T>(kubectl: Kubectl, signal: AbortSignal, use: (send: Send) => Promise<T>): Promise<T> {
  return inPrivateFolder(async (folder) => {
    const socketPath = join(folder, 'api');
    const { child: proxy, stop } = start(kubectl, ['proxy', `--unix-socket=${socketPath}`, '--append-server-path']);
    const pluginOutput = new Set<string>();
    proxy.stderr.on('data', (chunk) => pluginOutput.add(String(chunk)));
    const ending = proxy.then(({ code, cause, stderr }) => {
      if (code === 'ENOENT') return kubectlMissing(cause);
      return new DiagnosedError(diagnose('kubeconfig-unusable', explainFailure(stderr).diagnosis.seen));
    });

    const send: Send = async (path, body, isPatch) => {
      const response = await sendTo(socketPath, { path, body, isPatch }, signal);
      // The proxy answers for itself, in plain text, when it has no answer of the cluster's to pass on.
      const isProxyError = response.status === 500 && !/^(?:\{|\[[+-]\])/.test(response.body);
      if (!isProxyError) return response;
      const isLogin = response.body.startsWith('getting credentials');
      throw explainFailure([response.body, ...(isLogin ? pluginOutput : [])].join('\n'));
    };
    return withCleanUp(stop, async () => {
      const announcement = once(proxy.stdout, 'data').then(() => undefined);
      const failure = await unlessAborted(Promise.race([announcement, ending]), signal);
      if (failure) throw failure;
      return use(send);
    });
  });
}

/** Fetches a URL on the loopback address of a pod in kube-system, which the API server's pod proxy cannot reach. */
export function getFromPod(kubectl: Kubectl, pod: string, url: URL, signal: AbortSignal): Promise<string> {
  const args = ['port-forward', '--namespace=kube-system', '--address=127.0.0.1', `pod/${pod}`, `:${url.port}`];
  const { child: forwarder, stop } = start(kubectl, args);
  return withCleanUp(stop, async () => {
    const firstWords = Promise.race([once(forwarder.stdout, 'data'), forwarder.then(({ stderr }) => stderr)]);
    const said = String(await unlessAborted(firstWords, signal));
    const address = /^Forwarding from (127\.0\.0\.1:\d+)/.exec(said)?.[1];
    if (!address) throw new Error(said);
    return (await request({ url: `http://${address}${url.pathname}`, tls: 'unverified', signal })).body;
  });
}

/** Starts a kubectl that serves until it is stopped. */
function start({ flags, env }: Kubectl, args: string[]) {
  const child = execa('kubectl', [...flags, ...args], { env, stdin: 'ignore', reject: false, detached: true });
  return { child, stop: () => killGroup(child) };
}

type Sent = { path: string; body: unknown; isPatch?: boolean };

async function sendTo(socketPath: string, { path, body, isPatch }: Sent, signal: AbortSignal): Promise<HttpResponse> {
  const writing = isPatch ? 'PATCH' : 'POST';
  const method = body === undefined ? 'GET' : writing;
  const headers = { 'content-type': isPatch ? 'application/merge-patch+json' : 'application/json' };
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const outgoing = httpRequest({ socketPath, path, method, headers, signal, agent: false }, resolve);
      outgoing.on('error', reject).end(JSON.stringify(body));
    });
    return { status: response.statusCode ?? 0, body: await text(response) };
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  }
}
