import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { issue } from '../../lab/cluster/pki.ts';

/** A CA, and a pair from it that is good for loopback, as a server and as a client. */
export async function makePki() {
  const newKey = () =>
    generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'sec1', format: 'pem' });
  const issuer = await issue(tmpdir(), { subject: '/CN=ca', key: newKey() });
  const pair = await issue(tmpdir(), { subject: '/CN=leaf', key: newKey(), issuer, altNames: 'IP:127.0.0.1' });
  return { ca: issuer.cert, ...pair };
}

/** Lasts for the current test. `answer` gives a status and a JSON body, or nothing to drop the connection. */
export async function serve(tls, answer) {
  const requests = [];
  const server = createServer(tls, async (request, response) => {
    const sent = await text(request).catch(() => '');
    const seen = { path: request.url, headers: request.headers, body: sent ? JSON.parse(sent) : undefined };
    requests.push(seen);
    const [status, body] = (await answer(seen)) ?? [];
    if (status) response.writeHead(status).end(JSON.stringify(body));
    else response.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `https://127.0.0.1:${server.address().port}`, requests };
}
