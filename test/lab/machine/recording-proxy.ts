import { readFileSync } from 'node:fs';
import { until } from '../until.ts';
import { LAB_FOLDER, type Sandbox } from './sandbox.ts';

const LOG = `${LAB_FOLDER}/proxy.log`;
const LISTENER = `
const [host, port] = process.argv.slice(1);
require('node:net').createServer((socket) => {
  const peer = socket.remoteAddress;
  let line = '';
  socket.setTimeout(500, () => socket.destroy()).on('error', () => {});
  socket.once('data', (data) => {
    line = String(data).split('\\r')[0];
    socket.end('HTTP/1.1 403 Forbidden\\r\\n\\r\\n');
  });
  socket.on('close', () => console.log(peer, line));
}).listen({ host, port }, () => console.log('listening'));`;

/** A proxy in the lab's network that forwards nothing. The result lists each connection's peer and request line. */
export async function recordingProxy(sandbox: Sandbox, address: string, port: number): Promise<() => string[]> {
  void sandbox.keepRunning([process.execPath, '--eval', LISTENER, address, String(port)], LOG);
  const lines = () => readFileSync(sandbox.outside(LOG), 'utf8').trimEnd().split('\n');
  await until('the proxy listens', () => lines()[0] === 'listening', 20_000);
  return () => lines().slice(1);
}
