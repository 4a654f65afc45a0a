import { chmodSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { Lab } from '../lab.ts';
import type { LabNode } from '../node.ts';
import { until } from '../until.ts';
import { type Reply, type Request, socketPath } from './protocol.ts';

let lab: Lab | undefined;
const listeners = new Set<(line: string) => void>();
const announce = (line: string) => {
  for (const listener of listeners) listener(line);
};
// The cache reports its progress there, and this process has no terminal.
console.error = announce;

function nodeNamed(nodes: LabNode[], name: string): LabNode {
  const node = nodes.findLast((one) => one.name === name);
  if (!node) throw new Error(`no node named "${name}"; there are: ${nodes.map((one) => one.name).join(', ')}`);
  return node;
}

function describe(node: LabNode): string {
  const state = node.enabled() ? (node.state()?.state ?? 'starting') : 'finished';
  return `${node.name.padEnd(12)} ${node.role.padEnd(14)} ${node.address.padEnd(12)} ${node.machine.isOn ? state : 'off'}`;
}

async function perform(request: Request, say: (line: string) => void): Promise<string[] | undefined> {
  if (request.do === 'up') lab = await Lab.open({ ...request.options, log: announce });
  if (request.do === 'down') await lab?.close();
  if (request.do === 'up' || request.do === 'down') return undefined;
  if (!lab) throw new Error('the lab is still starting');

  switch (request.do) {
    case 'add': {
      const node = await (await lab.addNode(request.options)).start();
      if (request.wait) await node.finished();
      else
        await until(
          `a run starts on ${node.name}`,
          () => node.state() ?? (request.options.entrypoint && node.entrypointPid()),
        );
      break;
    }
    case 'reboot':
      await nodeNamed(lab.nodes, request.node).reboot();
      break;
    case 'retire':
      await lab.retire(nodeNamed(lab.nodes, request.node));
      break;
    case 'logs':
      say(await nodeNamed(lab.nodes, request.node).journal());
      break;
    case 'nodes':
      for (const node of lab.nodes) say(describe(node));
      break;
    case 'enter':
      return nodeNamed(lab.nodes, request.node).machine.enter;
    case 'client':
      return [...lab.site.sandbox.enter, ...lab.clientCommand(request.client, request.args)];
  }
  return undefined;
}

const server = createServer((socket) => {
  const send = (reply: Reply) => socket.write(`${JSON.stringify(reply)}\n`);
  const say = (line: string) => void send({ line });
  socket.on('error', () => socket.destroy());
  createInterface({ input: socket })
    .on('error', () => socket.destroy())
    .once('line', async (text) => {
      const request: Request = JSON.parse(text);
      listeners.add(say);
      const reply = await perform(request, say).then(
        (command): Reply => (command ? { command } : { done: true }),
        (error: Error): Reply => ({ error: error.message }),
      );
      listeners.delete(say);
      send(reply);
      const isOver = request.do === 'down' || (request.do === 'up' && !lab);
      if (isOver) server.close();
      socket.end(() => isOver && process.exit());
    });
});

rmSync(socketPath(), { force: true });
server.listen(socketPath(), () => chmodSync(socketPath(), 0o600));
// The channel to `scripts/lab up` closes when that command ends. If it ends unfinished, as on Ctrl-C, so does the lab.
let stay = false;
process.on('message', () => {
  stay = true;
});
process.on('disconnect', () => {
  if (stay) return;
  server.close();
  process.exit();
});
