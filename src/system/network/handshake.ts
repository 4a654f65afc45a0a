import { connect, type Socket } from 'node:net';
import { LargePacketsLostError, SlowAnswerError } from '../errors.ts';

/** A TLS record with an empty ClientHello. A TLS server refuses it with an alert of seven bytes. */
const emptyHello = Buffer.from('160301000401000000', 'hex');
const stalledAfter = 1000;
/** A server that was only frozen answers both connections at once. */
const clearLead = 750;

/**
 * Follows a TLS handshake on a socket that has just connected. A busy server and a path that drops large packets both
 * stall it. They are told apart by a second exchange, in tiny packets, which a busy server does not answer either.
 * The returned function gives the error for a handshake that has not ended.
 */
export function watchHandshake(socket: Socket): () => Error | undefined {
  let isDone = false;
  let smallExchange: Socket | undefined;
  let answeredAt = Number.POSITIVE_INFINITY;
  const timer = setTimeout(() => {
    smallExchange = connect({ host: socket.remoteAddress, port: socket.remotePort ?? 0 });
    smallExchange.on('error', () => {});
    smallExchange.once('data', () => {
      answeredAt = performance.now();
    });
    smallExchange.write(emptyHello);
  }, stalledAfter);
  const end = (): void => {
    isDone = true;
    clearTimeout(timer);
    smallExchange?.destroy();
  };
  socket.once('secureConnect', end).once('close', end);
  return () => {
    if (isDone) return undefined;
    return performance.now() - answeredAt >= clearLead
      ? new LargePacketsLostError('TCP connects and small packets are answered, but the TLS handshake stalls')
      : new SlowAnswerError('no answer in time to the TLS handshake');
  };
}
