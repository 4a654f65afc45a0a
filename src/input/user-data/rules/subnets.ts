import { BlockList, isIP } from 'node:net';
import { isMapping } from '../../../system/mapping.ts';
import type { Field } from '../field.ts';

type Subnet = { address: string; family: 4 | 6; prefix: number; hostBits: number };

const id = 'kubeadm-config-invalid';

/** kubeadm wants 10 addresses for Services and 14 for pods, so both subnets need 4 host bits. */
const fewestHostBits = 4;
const mostServiceHostBits = 20;
const mostNodeBits = 16;
const defaultNodePrefix = { 4: 24, 6: 64 };
const defaultServices: Subnet = { address: '10.96.0.0', family: 4, prefix: 12, hostBits: 20 };

/** Applies kubeadm's rules to the two subnets of a ClusterConfiguration. */
export function checkSubnets(cluster: Field): void {
  const services = cluster.at('networking', 'serviceSubnet');
  const serviceSubnets = readSubnets(services);
  for (const { prefix, hostBits } of serviceSubnets) {
    if (hostBits <= mostServiceHostBits) continue;
    const shortest = prefix + hostBits - mostServiceHostBits;
    services.refuseOnce(id, `A /${prefix} is too large for Services.`, `Use a prefix of /${shortest} or longer.`);
  }

  const pods = cluster.at('networking', 'podSubnet');
  const podSubnets = readSubnets(pods);
  const endpoint = cluster.at('controlPlaneEndpoint');
  checkOutside(endpoint, 'service', services.isGiven ? serviceSubnets : [defaultServices]);
  checkOutside(endpoint, 'pod', podSubnets);

  const flags = cluster.at('controllerManager', 'extraArgs');
  if (flagValue(flags, 'allocate-node-cidrs') === 'false') return;
  for (const subnet of podSubnets) checkRoomForNodes(pods, subnet, flags);
}

/** kubeadm allows it, but a Service or a pod can then be given the endpoint's address. EKS Anywhere refuses both. */
function checkOutside(endpoint: Field, purpose: string, subnets: Subnet[]): void {
  const host = String(endpoint.value).replace(/^\[(.+)\](?::\d+)?$|^([^:]+):\d+$/, '$1$2');
  for (const { address, family, prefix } of subnets.filter(({ family }) => family === isIP(host))) {
    const range = new BlockList();
    range.addSubnet(address, prefix, `ipv${family}`);
    if (!range.check(host, `ipv${family}`)) continue;
    const seen = `${host} lies inside the ${purpose} subnet ${address}/${prefix}.`;
    endpoint.refuseOnce(id, seen, `Choose a ${purpose} subnet that does not overlap the machines' network.`);
  }
}

/** Gives no subnets if the field is unset or has a problem. */
function readSubnets(field: Field): Subnet[] {
  if (typeof field.value !== 'string' || !field.isGiven) return [];
  const parts = field.value.split(',', 3);
  const subnets = parts.flatMap((part) => parseSubnet(part) ?? []);
  const families = new Set(subnets.map(({ family }) => family));
  if (families.size < parts.length) {
    const cure = 'Write it like 10.96.0.0/12, or 10.96.0.0/12,fd00::/112 with no space.';
    field.refuseOnce(id, 'It is not one subnet, or one IPv4 and one IPv6 subnet.', cure);
    return [];
  }
  const tiny = subnets.find(({ hostBits }) => hostBits < fewestHostBits);
  if (!tiny) return subnets;
  field.refuseOnce(id, `A /${tiny.prefix} has too few addresses.`, 'Use a larger subnet, with a shorter prefix.');
  return [];
}

function parseSubnet(text: string): Subnet | undefined {
  const [, written = '', digits] = /^([\da-f.:]{1,64})\/(\d{1,8})$/i.exec(text) ?? [];
  // kubeadm allows leading zeros in an IPv4 address, and Node does not.
  const address = isIP(written) ? written : written.replace(/\b0+(?=\d)/g, '');
  const family = isIP(address);
  if (family !== 4 && family !== 6) return undefined;
  const prefix = Number(digits);
  const hostBits = (family === 4 ? 32 : 128) - prefix;
  return hostBits < 0 ? undefined : { address, family, prefix, hostBits };
}

/** The controller manager cuts the pod subnet into one smaller subnet for each node. */
function checkRoomForNodes(pods: Field, { family, prefix }: Subnet, flags: Field): void {
  const flag = `node-cidr-mask-size-ipv${family}`;
  const written = flagValue(flags, flag) || String(defaultNodePrefix[family]);
  if (!/^[+-]?\d{1,9}$/.test(written)) {
    flags.refuseOnce(
      id,
      `${flag} is not a whole number.`,
      `Give a prefix length such as "${defaultNodePrefix[family]}".`,
    );
    return;
  }
  const nodePrefix = Number(written);
  const cure = `Change the pod subnet, or set ${flag} in controllerManager.extraArgs.`;
  if (prefix > nodePrefix) {
    pods.refuseOnce(id, `A /${prefix} is smaller than the /${nodePrefix} that each node gets from it.`, cure);
  } else if (nodePrefix - prefix > mostNodeBits) {
    pods.refuseOnce(id, `A /${prefix} is over ${mostNodeBits} bits larger than the /${nodePrefix} of each node.`, cure);
  }
}

/** Reads a flag from v1beta3's mapping or from v1beta4's list, where the last entry of a name counts. */
export function flagValue({ value: flags }: Field, name: string): string | undefined {
  const entries: unknown[] = Array.isArray(flags) ? flags : [];
  const entry = entries.filter(isMapping).findLast((candidate) => candidate.name === name);
  const value = isMapping(flags) ? flags[name] : entry?.value;
  return typeof value === 'string' ? value : undefined;
}
