import { onHost, persistentPaths } from '../bottlerocket/paths.ts';
import { peerPathProblem } from '../checks/address.ts';
import { explainLearner } from '../checks/etcd-member.ts';
import { type EtcdView, endpointsFromApi } from '../checks/etcd-observe.ts';
import { deadVoter, explainStop, foreignLearner } from '../checks/etcd-obstacles.ts';
import { type EtcdSite, etcdSite, readTls } from '../checks/etcd-site.ts';
import { type Finding, fine, found, type Machine, skipped } from '../checks/machine.ts';
import { diagnose } from '../diagnoses/diagnosis.ts';
import { readState } from '../engine/state.ts';
import { identifyData } from '../etcd/data-directory.ts';
import { decide, ownMember } from '../etcd/decide.ts';
import { type MemberList, type MemberStatus, votersOf } from '../etcd/members.ts';
import { findMembers, type Listing, statusOfEach } from '../etcd/survey.ts';
import { readManifest } from '../kubeadm/outputs.ts';
import { flagOf, parsePod } from '../kubernetes/manifest.ts';
import type { Tls } from '../system/http.ts';

export type MemberRow = {
  id: string;
  name: string;
  peerUrl: string;
  role: 'leader' | 'voter' | 'learner';
  health: 'answers' | 'silent' | 'unstarted';
  /** Log entries behind the member that is furthest on. */
  lag?: number;
};

/** Shorter than a run would wait, so that a table with silent members still fits into doctor's time. */
const patience = 1200;

/** Fills `rows` as soon as they are known, so that they are shown even if the rest runs out of time. */
export async function checkEtcdMembers(machine: Machine, rows: MemberRow[]): Promise<Finding> {
  const site = etcdSite(machine);
  const { tls, endpoints } = site ? { tls: site.tls, endpoints: knownEndpoints(site) } : externalEtcd();
  if (!tls) return skipped('This node has no etcd client certificate.');
  const listing = await firstListing(machine, tls, endpoints);
  if (!listing) return found(diagnose('etcd-unreachable', `No answer from ${endpoints.join(', ')}.`));

  const { list } = listing;
  const others = votersOf(list).flatMap(({ peerUrls }) => peerUrls.filter((url) => url !== site?.peerUrl));
  const path = site && peerPathProblem(site.address, others);
  const statuses = await statusOfEach(list.members, { tls, signal: AbortSignal.timeout(patience) });
  rows.push(...rowsOf(list, statuses));

  const kind = site?.kind ?? 'etcdadm';
  const problem =
    (site && (await ownProblem(machine, site, listing, statuses))) ??
    deadVoter(kind, list, statuses) ??
    foreignLearner(kind, list, statuses) ??
    (await path);
  if (problem) return found(problem);
  if (!list.linearizable) return found(diagnose('etcd-no-quorum', 'No member gives a linearizable list.'));
  return fine(`All ${list.members.length} members are voters and answer.`);
}

function knownEndpoints(site: EtcdSite): string[] {
  const state = readState(persistentPaths.state);
  return [...new Set([site.clientUrl, ...site.hints, ...(typeof state === 'string' ? [] : state.etcdEndpoints)])];
}

function externalEtcd(): { tls?: Tls; endpoints: string[] } {
  const pod = parsePod(readManifest('kube-apiserver'));
  const [servers, ca, cert, key] = ['servers', 'cafile', 'certfile', 'keyfile'].map((name) =>
    flagOf(pod, `etcd-${name}`),
  );
  if (!servers || !ca || !cert || !key) return { endpoints: [] };
  return { tls: readTls(onHost(ca), onHost(cert), onHost(key)), endpoints: servers.split(',') };
}

async function firstListing(machine: Machine, tls: Tls, endpoints: string[]): Promise<Listing | undefined> {
  const from = async (urls: string[]): Promise<Listing> => {
    return (await findMembers(urls, { tls, signal: AbortSignal.timeout(patience) })) ?? Promise.reject();
  };
  const viaApi = endpointsFromApi({ ...machine, signal: AbortSignal.timeout(patience) }).then(from);
  const listing = await Promise.any([from(endpoints), viaApi]).catch(() => undefined);
  return listing && { ...listing, gateway: { ...listing.gateway, signal: machine.signal } };
}

function rowsOf({ members }: MemberList, statuses: Map<string, MemberStatus>): MemberRow[] {
  const furthest = Math.max(...[...statuses.values()].map(({ raftIndex }) => raftIndex));
  return members.map(({ id, name, peerUrls, isLearner }) => {
    const status = statuses.get(id);
    const voter = status?.isLeader ? 'leader' : 'voter';
    const absent = name ? 'silent' : 'unstarted';
    const lag = status && furthest - status.appliedIndex;
    return {
      id,
      name,
      peerUrl: peerUrls.join(),
      role: isLearner ? 'learner' : voter,
      health: status ? 'answers' : absent,
      lag,
    };
  });
}

async function ownProblem(
  machine: Machine,
  site: EtcdSite,
  { list, gateway }: Listing,
  statuses: Map<string, MemberStatus>,
) {
  const seen = { peerUrl: site.peerUrl, list, data: identifyData(site.dataDir) };
  const member = ownMember(seen);
  const status = member && statuses.get(member.id);
  const view: EtcdView = {
    ...seen,
    pod: 'current',
    local: status && { ...status, servesReads: false },
    site,
    gateway,
    asked: [],
  };
  const decision = decide(view);
  if (decision.next === 'stop' && decision.because !== 'etcd-no-quorum') return explainStop(machine, view, decision);
  return member?.isLearner ? explainLearner(machine, view, member) : undefined;
}
