import { isIP } from 'node:net';
import * as z from 'zod';
import { kubeletHasEverJoined } from '../../bottlerocket/kubelet-files.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import { BlockedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { allManifests } from '../../kubeadm/outputs.ts';
import { send } from '../../kubernetes/api.ts';
import { flagOf, parsePod } from '../../kubernetes/manifest.ts';
import { adminApi } from '../../node/credentials/api.ts';
import type { Machine } from '../../node/machine.ts';
import { kubeVip } from '../../node/pods/health.ts';
import { errorCode, ranOutOfTime, unlessThrows } from '../../system/errors.ts';
import { bareHost, canonicalAddress } from '../../system/network/addresses.ts';
import { couldNotTell, type Finding, fine, found, skipped, unanswered } from '../finding.ts';

const apiSchema = z.object({ serverAddressByClientCIDRs: z.array(z.object({ serverAddress: z.string() })) });

/** Until the first kubelet joins, a new cluster has one API server, so any other that answers is another cluster's. */
export async function checkEndpointOwner(machine: Machine): Promise<Finding> {
  const { files, network, profile, host } = machine;
  const api = profile.init && !kubeletHasEverJoined(files) && adminApi(machine);
  const isFounding = api && (await host.kubernetes(machine))['standalone-mode'];
  if (!isFounding) return skipped('This machine is not about to found a cluster.');
  const endpoint = bareHost(api.server);
  if (network.ownAddresses().map(canonicalAddress).includes(endpoint)) return fine(`This machine has ${endpoint}.`);
  const taken = (by: string): Finding => found(diagnose('endpoint-in-use', `${api.server} is served by ${by}.`));

  try {
    const { status, body } = await send(api, '/api');
    const answer = apiSchema.safeParse(unlessThrows(() => JSON.parse(body))).data;
    const server = answer?.serverAddressByClientCIDRs[0]?.serverAddress;
    if (!server) return unanswered(`${api.server} answered ${status}, and did not say which API server it is.`);
    return isOurApiServer(machine, server)
      ? fine('Our own API server answers there.')
      : taken(`the API server ${server}`);
  } catch (error) {
    if (!(error instanceof BlockedError)) throw error;
    const { id, seen } = error.diagnosis;
    if (id === 'ca-mismatch') return taken('a server with a certificate of another CA');
    if (id === 'endpoint-not-kubernetes') return taken('something that does not speak HTTPS');
    if (id !== 'endpoint-unreachable') return couldNotTell(error);
    if (ranOutOfTime(error)) return unanswered(seen);
    // A load balancer may refuse until our API server is up. An address that kube-vip is to announce has no owner yet.
    const isOwned = errorCode(error.cause) === 'ECONNREFUSED' && isIP(endpoint) && announcesByArp(machine);
    return isOwned ? taken('another machine, which refuses the connection') : fine(`Nobody serves ${api.server} yet.`);
  }
}

function isOurApiServer({ files }: Machine, serverAddress: string): boolean {
  const pod = parsePod(renderedManifest(files, 'kube-apiserver'));
  const ours = flagOf(pod, 'external-hostname') ?? flagOf(pod, 'advertise-address');
  return ours !== undefined && canonicalAddress(ours.toLowerCase()) === bareHost(`https://${serverAddress}`);
}

function announcesByArp({ files }: Machine): boolean {
  const variables = parsePod(allManifests(files)[kubeVip])?.spec.containers[0].env ?? [];
  return variables.some(({ name, value }) => name === 'vip_arp' && value === 'true');
}
