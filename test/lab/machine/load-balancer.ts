import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { connect, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { fromRoot } from '../parts/debian.ts';
import { until } from '../until.ts';
import { hostPort, type Network } from './network.ts';
import { LAB_FOLDER, type Sandbox } from './sandbox.ts';

const [CONFIG, ADMIN, DIAL] = ['cfg', 'admin', 'dial'].map((name) => `${LAB_FOLDER}/haproxy.${name}`) as [
  string,
  string,
  string,
];
const LOAD_BALANCER_LOG = `${LAB_FOLDER}/haproxy.log`;

/** haproxy: the cluster endpoint, and this process's way into the lab's network. */
export class LoadBalancer {
  readonly #sandbox: Sandbox;
  readonly #network: Network;

  constructor(sandbox: Sandbox, network: Network) {
    this.#sandbox = sandbox;
    this.#network = network;
  }

  async start(nodeRoot: string, serveEndpoint: boolean): Promise<void> {
    const { observer, endpoint } = this.#network;
    const config = `
global
  maxconn 400
  nbthread 1
  stats socket ${ADMIN} level admin
defaults
  mode tcp
  timeout connect 2s
  timeout client 1h
  timeout server 1h
backend api
  option httpchk GET /readyz
  option redispatch
  timeout check 5s
${serveEndpoint ? `frontend endpoint\n  bind ${hostPort(endpoint, 6443)}\n  default_backend api` : ''}
listen dial
  bind ${DIAL} accept-proxy
  retries 0
  source ${hostPort(observer, 0)}
  server requested 0.0.0.0
`;
    await writeFile(this.#sandbox.outside(CONFIG), config);
    void this.#sandbox.keepRunning([...fromRoot(nodeRoot, 'usr/sbin/haproxy'), '-db', '-f', CONFIG], LOAD_BALANCER_LOG);
    await until('haproxy listens', () => existsSync(this.#sandbox.outside(DIAL)), 20_000, 10);
  }

  async add(id: string, address: string, port: number): Promise<void> {
    const server = `api/${id}`;
    // Clients lose their connections to a server that is down, as they do when kube-vip gives up the address.
    const checks =
      'check check-ssl verify none inter 2s fastinter 500ms downinter 150ms rise 1 fall 2 on-marked-down shutdown-sessions';
    const source = `source ${hostPort(this.#network.endpoint, 0)}`;
    const reply = await this.#command(`add server ${server} ${hostPort(address, port)} ${checks} ${source}`);
    if (!reply.includes('New server registered')) throw new Error(`haproxy refused a server: ${reply}`);
    await this.#command(`enable health ${server}; enable server ${server}; set server ${server} health down`);
  }

  /** Stops sending requests to a machine, or resumes when its checks pass. */
  async setInService(id: string, inService: boolean): Promise<void> {
    const server = `api/${id}`;
    await this.#command(
      inService
        ? `enable server ${server}; set server ${server} health down`
        : `disable server ${server}; shutdown sessions server ${server}`,
    );
  }

  /** A TCP connection to an address in the lab. */
  async dial(address: string, port: number): Promise<Socket> {
    const socket = connect(this.#sandbox.outside(DIAL));
    await once(socket, 'connect');
    // The PROXY protocol's header tells haproxy where to connect.
    const header = `PROXY TCP${this.#network.ipv6 ? 6 : 4} ${this.#network.observer} ${address} 1 ${port}\r\n`;
    socket.on('error', () => socket.destroy());
    await new Promise((resolve) => socket.write(header, resolve));
    return socket;
  }

  #command(line: string): Promise<string> {
    const socket = connect(this.#sandbox.outside(ADMIN));
    socket.write(`${line}\n`);
    return text(socket);
  }
}
