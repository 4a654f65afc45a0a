import { renderedManifest } from '../bottlerocket/static-pods.ts';
import { BlockedError, type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { etcdPod, parseEtcdManifest } from '../etcd/pod.ts';
import { connectTimeout } from '../system/http.ts';
import { bareHost, canonicalAddress, defaultAddress, ownAddresses, tryConnect } from '../system/network.ts';
import { type Finding, fine, found, kubeadmConfigOf, type Machine } from './machine.ts';

/** The address of this node's API server and etcd. A running etcd has settled it; else the config or the route does. */
export function advertiseAddress(machine: Machine): string {
  const peerUrl = parseEtcdManifest(renderedManifest(etcdPod))?.peerUrl;
  const configured = kubeadmConfigOf(machine)?.advertiseAddress?.replace(/^(?:0\.0\.0\.0|::)$/, '');
  const address = peerUrl ? bareHost(peerUrl) : configured || defaultAddress();
  if (address) return canonicalAddress(address);
  throw new BlockedError(diagnose('wrong-address', 'No advertise address is set, and there is no default route.'));
}

export function checkAddress(machine: Machine): Finding {
  const address = advertiseAddress(machine);
  const own = ownAddresses().map(canonicalAddress);
  if (own.includes(address)) return fine(`Advertising ${address}; this machine has ${own.join(', ')}.`);
  return found(
    diagnose('wrong-address', `${address} would be advertised, but this machine has only ${own.join(', ')}.`),
  );
}

/**
 * A connection from the advertised address completes only if the peer can answer to it. That tells a wrong address
 * from a closed port with no member added.
 */
export async function peerPathProblem(address: string, peerUrls: string[]): Promise<Diagnosis | undefined> {
  const problems = await Promise.all(
    peerUrls.map(async (url) => {
      const [bound, source] = await Promise.all([
        tryConnect(url, connectTimeout, address),
        tryConnect(url, connectTimeout),
      ]);
      if (!source) return diagnose('peer-unreachable', `No connection can be made to ${url}.`);
      if (bound || source === address) return undefined;
      return wrongAddress(`${url} cannot answer to ${address}, which this node would advertise.`, source);
    }),
  );
  return problems.find(Boolean);
}

/** etcd refuses a peer whose certificate lacks the address that it comes from. */
export async function peerSourceProblem(address: string, peerUrl: string): Promise<Diagnosis | undefined> {
  const source = await tryConnect(peerUrl, connectTimeout);
  if (!source || source === address) return undefined;
  return wrongAddress(
    `This node advertises ${address}, but its traffic to ${peerUrl} leaves from another address.`,
    source,
  );
}

function wrongAddress(seen: string, source: string): Diagnosis {
  const cure = `Use ${source}: set it as localAPIEndpoint.advertiseAddress in the kubeadm config, or route the default through its interface.`;
  return diagnose('wrong-address', `${seen} The peers are reached from ${source}.`, { cure });
}
