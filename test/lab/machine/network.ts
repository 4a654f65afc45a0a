import { isIPv6 } from 'node:net';
import type { Sandbox } from './sandbox.ts';

export const hostPort = (address: string, port: number) => `${isIPv6(address) ? `[${address}]` : address}:${port}`;

export interface Interfaces {
  address: string;
  /** The address of a second NIC, on a network that no other node is on. */
  secondAddress?: string;
  defaultRouteOnSecond?: boolean;
}

/** A bridge in the sandbox, and a network namespace for each machine. None has a way out. */
export class Network {
  /** The gateway, and where the lab's own requests come from. */
  readonly observer: string;
  /** The cluster endpoint's address. */
  readonly endpoint: string;
  readonly ipv6: boolean;
  readonly #sandbox: Sandbox;

  constructor(sandbox: Sandbox, ipv6: boolean) {
    this.#sandbox = sandbox;
    this.ipv6 = ipv6;
    this.observer = this.address(1);
    this.endpoint = this.address(10);
  }

  address(host: number, network: 77 | 88 = 77): string {
    return this.ipv6 ? `fd${network}::${host}` : `10.${network}.0.${host}`;
  }

  async create(holdEndpoint: boolean): Promise<void> {
    const addresses = holdEndpoint ? [this.observer, this.endpoint] : [this.observer];
    await this.#ip([
      'link set lo up',
      // Without an address of its own, a bridge's would change as ports come and go.
      'link add hub address 02:00:00:00:00:01 type bridge mcast_snooping 0',
      'link set hub up',
      ...addresses.map((address) => this.#assign(address, 'hub')),
    ]);
  }

  async plugIn(id: string, { address, secondAddress, defaultRouteOnSecond }: Interfaces): Promise<void> {
    // A machine keeps its MAC address over a reboot, and one that reuses an IP address is reachable at once.
    const host = Number(address.split(/[.:]/).at(-1));
    const mac = `02:00:00:00:01:${host.toString(16).padStart(2, '0')}`;
    await this.#ip([`link add ${id} type veth peer eth0 address ${mac} netns ${id}`, `link set ${id} master hub up`]);
    const second = secondAddress
      ? [
          'link add eth1 type veth peer cable',
          'link set cable up',
          'link set eth1 up',
          this.#assign(secondAddress, 'eth1'),
        ]
      : [];
    const route = `route add default via ${this.address(1, defaultRouteOnSecond ? 88 : 77)}`;
    await this.#ip(['link set lo up', 'link set eth0 up', this.#assign(address, 'eth0'), ...second, route], id);
  }

  /** Peers hear nothing more from the machine, not even that its connections have closed. */
  async unplug(id: string, { secondAddress }: Interfaces): Promise<void> {
    await this.#ip(['link delete eth0', ...(secondAddress ? ['link delete eth1'] : [])], id);
  }

  async addNamespace(id: string): Promise<void> {
    await this.#ip([`netns add ${id}`]);
  }

  #assign(address: string, device: string): string {
    return this.ipv6 ? `address add ${address}/64 dev ${device} nodad` : `address add ${address}/24 dev ${device}`;
  }

  async #ip(commands: string[], namespace?: string): Promise<void> {
    const where = namespace ? ['-netns', namespace] : [];
    await this.#sandbox.run(['ip', ...where, '-batch', '-'], { input: `${commands.join('\n')}\n` });
  }
}
