import type { IncomingMessage } from 'node:http';
import { Agent, request as httpsRequest } from 'node:https';
import { isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { hostRoot } from '../../../bottlerocket/paths.ts';
import type { EtcdAccess } from '../../../etcd/client/gateway.ts';
import { SlowAnswerError } from '../../../system/errors.ts';
import { connectTimeout, type HttpRequest, type HttpResponse, type Tls } from '../../../system/network/http.ts';
import { createNetwork, type NetworkWriter, readerOf } from '../../../system/network/network.ts';
import { childAbort, startDeadline, unlessAborted } from '../../../system/poll.ts';
import { openTunnel, type Run } from './tunnel.ts';

// A machine of the cluster lends us its client certificate and its place in the network. It needs only bash and coreutils.
// TLS runs from this process to etcd, so the machine passes on bytes that it cannot read.

/** The paths of a client's files, as the machine's host knows them. */
export type ClientFiles = { ca: string; cert: string; key: string };

/** Only an operation's action takes the `writer`. */
export type UseRelay<T> = (access: EtcdAccess, writer: NetworkWriter) => Promise<T>;

/** Lends `use` the way to etcd from the machine. If the relay itself fails, that is thrown, and no member is blamed. */
export async function throughRelay<T>(
  run: Run,
  files: ClientFiles,
  { signal: parent, patience }: { signal: AbortSignal; patience: number },
  use: UseRelay<T>,
): Promise<T> {
  const tls = await readClient(run, files, parent);
  const { signal, abort } = childAbort(parent);
  const relay = new Relay(run, tls, { signal, fail: abort, patience });
  try {
    const network = readerOf({ ...createNetwork(), request: (sent) => relay.request(sent) });
    return await unlessAborted(use({ network, tls, signal }, { write: (sent) => relay.request(sent) }), signal);
  } finally {
    abort();
    relay.destroy();
  }
}

async function readClient(run: Run, { ca, cert, key }: ClientFiles, signal: AbortSignal): Promise<Tls> {
  const script = 'for file; do cat -- "$file" || exit; printf "\\0"; done';
  const paths = [ca, cert, key].map((path) => hostRoot + path);
  const { exitCode, stdout, stderr } = await run(['bash', '-c', script, 'bash', ...paths], {}, signal);
  if (exitCode !== 0) throw new Error(`Its client certificate for etcd could not be read. ${stderr}`);
  const [caPem = '', certPem, keyPem] = stdout.split('\0');
  return { ca: caPem, cert: certPem, key: keyPem };
}

const defaultAnswerTimeout = 5000;

type RelayOptions = { signal: AbortSignal; fail(reason: unknown): void; patience: number };

/** Keeps one connection to each member, since sshd allows only ten commands at once. */
class Relay extends Agent {
  readonly #run: Run;
  readonly #tls: Tls;
  readonly #options: RelayOptions;
  readonly #connected = new WeakMap<Duplex, Promise<void>>();

  constructor(run: Run, tls: Tls, options: RelayOptions) {
    super({ keepAlive: true, maxSockets: 1 });
    this.#run = run;
    this.#tls = tls;
    this.#options = options;
  }

  /** A request that its caller gives up is left to end, so that the next one can use its connection. */
  request(sent: HttpRequest): Promise<HttpResponse> {
    return unlessAborted(this.#send(sent), sent.signal);
  }

  async #send({ url, body, timeout = defaultAnswerTimeout }: HttpRequest): Promise<HttpResponse> {
    const { signal, patience } = this.#options;
    const outgoing = httpsRequest(url, { agent: this, signal, method: body === undefined ? 'GET' : 'POST' });
    outgoing.once('socket', async (socket) => {
      await this.#connected.get(socket);
      const giveUp = () => outgoing.destroy(new SlowAnswerError('no answer in time'));
      if (!outgoing.destroyed) outgoing.once('close', startDeadline(timeout * patience, giveUp));
    });
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.on('response', resolve).on('error', reject).end(JSON.stringify(body));
    });
    return { status: response.statusCode ?? 0, body: await text(response) };
  }

  override createConnection(to: { host?: string | null; port?: number | string | null }): Duplex {
    const { signal, fail, patience } = this.#options;
    const host = to.host ?? '';
    const command = childAbort(signal);
    const unreached = (error: Error): void => void socket.destroy(error);
    const options = { signal: command.signal, timeout: connectTimeout * patience, unreached, fail };
    const { carrier, connected } = openTunnel(this.#run, { host, port: String(to.port) }, options);
    const socket = connect({ ...this.#tls, socket: carrier, host, servername: isIP(host) ? undefined : host });
    socket.once('close', () => command.abort());
    this.#connected.set(socket, connected);
    return socket;
  }
}
