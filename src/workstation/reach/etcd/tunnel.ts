import { Duplex, PassThrough, type Readable, type Writable } from 'node:stream';
import { startDeadline } from '../../../system/poll.ts';

type Streams = { input?: Readable; output?: Writable };

/** Runs a command as root on a machine, until `signal` aborts. Throws if the machine is not reached. */
export type Run = (
  command: string[],
  streams: Streams,
  signal: AbortSignal,
) => Promise<{ exitCode: number; stdout: string; stderr: string }>;

/**
 * It prints one byte as it starts and one once it is connected, so that a slow login is not taken for a silent member.
 * `tee` copies, because some builds of `cat` use sendfile, which locks the output pipe while it waits for input.
 * It gives up by itself on an address that is silent, because nothing else would end it for two minutes.
 */
const script = `printf s; LC_ALL=C
(sleep "$2"; kill $$) &>/dev/null </dev/null &
exec 3<>"/dev/tcp/$0/$1"; failed=$?; kill $!; disown
((failed)) && exit 7
printf c; tee <&3 & tee >&3; kill $!`;
const notConnected = 7;

type Options = {
  /** Ends the tunnel. */
  signal: AbortSignal;
  /** For the connection alone, without the machine's login. */
  timeout: number;
  /** The machine works, and could not connect. */
  unreached(error: Error): void;
  /** The machine's end has failed, which says nothing about the other end. */
  fail(reason: unknown): void;
};

/** The `carrier` holds all that arrives, so the protocol on it must limit what is under way. */
export type Tunnel = { carrier: Duplex; connected: Promise<void> };

/** A TCP connection that a machine makes for us, with only bash and coreutils. */
export function openTunnel(
  run: Run,
  { host, port }: { host: string; port: string },
  { signal, timeout, unreached, fail }: Options,
): Tunnel {
  const [input, output] = [new PassThrough(), new PassThrough()];
  const carrier = new Duplex({ read() {}, write: (chunk, _encoding, done) => void input.write(chunk, done) });
  const lastSecond = String(Math.ceil(timeout / 1000) + 2);
  run(['bash', '-c', script, host, port, lastSecond], { input, output }, signal).then(
    ({ exitCode, stderr }) => {
      if (exitCode === notConnected) unreached(refusalIn(stderr));
      else if (!signal.aborted) fail(new Error(`The relay ended with exit code ${exitCode}. ${stderr}`));
    },
    (error: unknown) => signal.aborted || fail(error),
  );
  const awaitConnection = async (): Promise<void> => {
    await nextByte(output);
    if (signal.aborted) return;
    const cancel = startDeadline(timeout, () => unreached(new Error('connection timed out')));
    signal.addEventListener('abort', cancel, { once: true });
    await nextByte(output);
    cancel();
    output.on('data', (chunk) => carrier.push(chunk));
  };
  return { carrier, connected: awaitConnection() };
}

function nextByte(stream: Readable): Promise<void> {
  return new Promise((resolve) => {
    const take = (): void => {
      if (stream.read(1) === null) stream.once('readable', take);
      else resolve();
    };
    take();
  });
}

function refusalIn(stderr: string): Error {
  return Object.assign(new Error(stderr), { code: /Connection refused/.test(stderr) ? 'ECONNREFUSED' : undefined });
}
