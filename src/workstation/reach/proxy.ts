import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { execa } from 'execa';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import type { HttpResponse } from '../../system/network/http.ts';
import { unlessAborted } from '../../system/poll.ts';
import { explainFailure } from './failures.ts';
import { type Kubectl, killGroup, kubectlMissing } from './kubectl.ts';
import { inPrivateFolder } from './private-folder.ts';

/** Makes a GET, or with a body a POST unless it is a patch, with the user's credentials. */
export type Send = (path: string, body?: unknown, isPatch?: boolean) => Promise<HttpResponse>;

/**
 * Runs `kubectl proxy` while `use` lasts. One process then serves every request, with all that kubectl knows of
 * logins and proxies. It listens on a socket in a private folder, since any local user could reach a port.
 */
export function throughProxy<T>(kubectl: Kubectl, signal: AbortSignal, use: (send: Send) => Promise<T>): Promise<T> {
  return inPrivateFolder(async (folder) => {
    const socketPath = join(folder, 'api');
    const args = [...kubectl.flags, 'proxy', `--unix-socket=${socketPath}`, '--append-server-path'];
    const proxy = execa('kubectl', args, { env: kubectl.env, stdin: 'ignore', reject: false, detached: true });
    const stop = (): void => killGroup(proxy);
    process.on('exit', stop);
    const pluginOutput = new Set<string>();
    proxy.stderr.on('data', (chunk) => pluginOutput.add(String(chunk)));
    const ending = proxy.then(({ code, cause, stderr }) => {
      if (code === 'ENOENT') return kubectlMissing(cause);
      return new DiagnosedError(diagnose('kubeconfig-unusable', explainFailure(stderr).seen));
    });

    const send: Send = async (path, body, isPatch) => {
      const response = await sendTo(socketPath, { path, body, isPatch }, signal);
      // The proxy answers for itself, in plain text, when it has no answer of the cluster's to pass on.
      const isProxyError = response.status === 500 && !/^(?:\{|\[[+-]\])/.test(response.body);
      if (!isProxyError) return response;
      const isLogin = response.body.startsWith('getting credentials');
      throw new DiagnosedError(explainFailure([response.body, ...(isLogin ? pluginOutput : [])].join('\n')));
    };
    try {
      const announcement = once(proxy.stdout, 'data').then(() => undefined);
      const failure = await unlessAborted(Promise.race([announcement, ending]), signal);
      if (failure) throw failure;
      return await use(send);
    } finally {
      stop();
      process.off('exit', stop);
    }
  });
}

type Sent = { path: string; body: unknown; isPatch?: boolean };

async function sendTo(socketPath: string, { path, body, isPatch }: Sent, signal: AbortSignal): Promise<HttpResponse> {
  const writing = isPatch ? 'PATCH' : 'POST';
  const method = body === undefined ? 'GET' : writing;
  const headers = { 'content-type': isPatch ? 'application/merge-patch+json' : 'application/json' };
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const outgoing = request({ socketPath, path, method, headers, signal, agent: false }, resolve);
      outgoing.on('error', reject).end(JSON.stringify(body));
    });
    return { status: response.statusCode ?? 0, body: await text(response) };
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  }
}
