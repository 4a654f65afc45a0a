import { renderedManifest } from '../bottlerocket/static-pods.ts';
import { identifyData } from '../etcd/data-directory.ts';
import type { Observation } from '../etcd/decide.ts';
import { type Gateway, memberStatus, servesLinearizableRead } from '../etcd/gateway.ts';
import { etcdPod, isRealManifest, listsExactly, parseEtcdManifest } from '../etcd/pod.ts';
import { findMembers, type Listing } from '../etcd/survey.ts';
import { getEtcdEndpoints } from '../kubernetes/resources.ts';
import { clusterApi } from './cluster-access.ts';
import type { EtcdSite } from './etcd-site.ts';
import type { Machine } from './machine.ts';

export type EtcdView = Observation & {
  site: EtcdSite;
  /** The voter that gave the list. */
  gateway: Gateway | undefined;
  asked: string[];
};

export async function observeEtcd(machine: Machine, site: EtcdSite, remembered: string[] = []): Promise<EtcdView> {
  const asked: string[] = [];
  const [listing, local] = await Promise.all([
    listFromAnywhere(machine, site, remembered, asked),
    localWord(machine, site),
  ]);
  const list = listing?.list;
  const rendered = renderedManifest(etcdPod);
  const manifest = parseEtcdManifest(rendered);
  let pod: Observation['pod'] = 'absent';
  if (isRealManifest(rendered)) pod = manifest && list && listsExactly(manifest, list.members) ? 'current' : 'stale';
  return {
    peerUrl: site.peerUrl,
    list,
    data: identifyData(site.dataDir),
    pod,
    local,
    site,
    gateway: listing?.gateway,
    asked,
  };
}

/** Our own etcd is asked last: if it had formed a cluster of its own, it would vouch for itself. */
async function listFromAnywhere(machine: Machine, site: EtcdSite, remembered: string[], asked: string[]) {
  const ask = (endpoints: string[]): Promise<Listing | undefined> => {
    const fresh = [...new Set(endpoints)].filter((endpoint) => !asked.includes(endpoint));
    asked.push(...fresh);
    return findMembers(fresh, { tls: site.tls, signal: machine.signal });
  };
  const others = (endpoints: string[]) => endpoints.filter((endpoint) => endpoint !== site.clientUrl);
  return (
    (await ask(others([...remembered, ...site.hints]))) ??
    (await ask(others(site.kind === 'stacked' ? await endpointsFromApi(machine) : []))) ??
    (await ask([site.clientUrl]))
  );
}

export async function endpointsFromApi(machine: Machine): Promise<string[]> {
  try {
    const api = await clusterApi(machine);
    return api ? await getEtcdEndpoints(api) : [];
  } catch {
    // The API server needs etcd, so it is often down just when etcd must be asked.
    return [];
  }
}

export async function localWord({ signal }: Machine, { tls, clientUrl }: EtcdSite): Promise<Observation['local']> {
  const gateway = { endpoint: clientUrl, tls, signal };
  const status = await memberStatus(gateway);
  return status && { ...status, servesReads: !status.isLearner && (await servesLinearizableRead(gateway)) };
}
