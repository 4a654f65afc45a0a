import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { quorumOf, votersOf } from '../client/members.ts';
import type { Statuses } from '../client/survey.ts';
import type { EtcdSite } from './site.ts';
import type { EtcdView } from './view.ts';

/**
 * A connection from the advertised address completes only if the peer can answer to that address. That tells a wrong
 * address from a closed port before any member is added.
 */
export async function peerPathProblem(site: EtcdSite, { list, statuses }: Statuses): Promise<Diagnosis | undefined> {
  const { address, access } = site;
  const liveVoters = votersOf(list).filter(({ id }) => statuses.has(id));
  const urls = liveVoters.flatMap(({ peerUrls }) => peerUrls).filter((url) => url !== site.peerUrl);
  const problems = await Promise.all(
    urls.map(async (url) => {
      const [fromAdvertised, source] = await Promise.all([
        access.network.tryConnect(url, access.signal, address),
        access.network.tryConnect(url, access.signal),
      ]);
      if (!source) return diagnose('peer-unreachable', `No connection can be made to ${url}.`);
      if (fromAdvertised || source === address) return undefined;
      return wrongAddress(`${url} cannot answer to ${address}, which this node would advertise.`, source);
    }),
  );
  return problems.find(Boolean);
}

/** etcd refuses a peer whose certificate lacks the address that its traffic comes from. */
export async function peerSourceProblem(view: EtcdView): Promise<Diagnosis | undefined> {
  const { address, access } = view.site;
  const [url] = voterPeerUrls(view);
  const source = url && (await access.network.tryConnect(url, access.signal));
  if (!source || source === address) return undefined;
  return wrongAddress(
    `This node advertises ${address}, but its traffic to ${url} leaves from another address.`,
    source,
  );
}

/** The voters that cannot be reached, if they are so many that a promoted member would be cut off. */
export async function unreachableQuorum(view: EtcdView): Promise<string[] | undefined> {
  const { network, signal } = view.site.access;
  const urls = voterPeerUrls(view);
  const sources = await Promise.all(urls.map((url) => network.tryConnect(url, signal)));
  const unreachable = urls.filter((_, index) => !sources[index]);
  return urls.length - unreachable.length < quorumOf(urls.length) ? unreachable : undefined;
}

function voterPeerUrls({ list }: EtcdView): string[] {
  return list ? votersOf(list).flatMap(({ peerUrls }) => peerUrls) : [];
}

function wrongAddress(seen: string, source: string): Diagnosis {
  const cure = `Use ${source}: set it as localAPIEndpoint.advertiseAddress in the kubeadm config, or route the default through its interface.`;
  return diagnose('wrong-address', `${seen} The peers are reached from ${source}.`, { cure });
}
