import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { sparePaths } from '../bottlerocket/paths.ts';
import { errorCode } from '../system/errors.ts';

/** Sends a request to the live run, if there is one. The empty request only asks whether there is. */
export async function tellRun(path: string, request: 'retry' | '' = ''): Promise<boolean> {
  return (await send(path, request)) || send(sparePaths.socket, request);
}

/** The socket is also the lock, and one that a killed run cannot keep. Undefined if another run holds it. */
export async function listenForRequests(path: string, onRetry: () => void): Promise<Server | undefined> {
  const server = createServer((socket) => {
    socket.on('error', () => {});
    socket.once('data', (request) => request.toString() === 'retry' && onRetry());
  });
  if (await send(sparePaths.socket, '')) return undefined;
  // On a full or read-only disk the run must stay up, or nothing could say so.
  return listen(server, path).catch(() => listen(server, sparePaths.socket));
}

function send(path: string, request: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(path, () => socket.end(request, () => resolve(true)).unref());
    socket.on('error', () => resolve(false));
  });
}

async function listen(server: Server, path: string): Promise<Server | undefined> {
  try {
    await once(server.listen(path), 'listening');
  } catch (error) {
    if (errorCode(error) !== 'EADDRINUSE') throw error;
    if (await send(path, '')) return undefined;
    rmSync(path, { force: true });
    await once(server.listen(path), 'listening');
  }
  return server;
}
