import { diagnose } from '../../diagnoses/diagnosis.ts';
import { identifyData } from '../../etcd/client/data-directory.ts';
import { memberStatus, silenceOf } from '../../etcd/client/gateway.ts';
import { quorumOf } from '../../etcd/client/members.ts';
import { medianSyncTime, slowestHealthySync } from '../../etcd/client/metrics.ts';
import { closedPeerPort, peersInManifest } from '../../etcd/local/peer-path.ts';
import { type EtcdSite, etcdSite } from '../../etcd/local/site.ts';
import type { Machine } from '../../node/machine.ts';
import { httpsUrl } from '../../system/network/addresses.ts';
import { type Finding, fine, found, skipped, unanswered } from '../finding.ts';

// What can be judged only once our learner runs.

/** Each bucket of etcd's histogram is twice the last, so two like disks may seem to differ by this factor. */
const tolerance = 2;

/** The site of our learner, or the finding of why there is none to judge. */
async function findLearner(machine: Machine): Promise<EtcdSite | Finding> {
  const site = etcdSite(machine);
  const hasData = site && identifyData(machine.files, site.dataDir) !== 'none';
  const status = hasData && (await memberStatus({ ...site.access, endpoint: site.clientUrl }).catch(silenceOf));
  if (status === 'slow') return unanswered('The etcd on this machine gave no answer in time.');
  if (typeof status === 'string') {
    // A learner that restarts may answer the rest of the look, and must not be promoted unjudged.
    const evidence = 'The etcd on this machine does not answer.';
    return { result: 'skipped', evidence, holdsUp: diagnose('fitness-unknown', evidence) };
  }
  const isLearner = site && typeof status === 'object' && status.isLearner;
  return isLearner ? site : skipped('No learner answers on this machine.');
}

export async function checkPeerPort(machine: Machine): Promise<Finding> {
  const site = await findLearner(machine);
  if ('result' in site) return site;
  const problem = await closedPeerPort(machine.files, site);
  if (!problem) return fine('No voter that is up is seen to lack a connection to our learner.');
  return problem.id === 'fitness-unknown' ? unanswered(problem.seen) : found(problem);
}

export async function checkSyncTime(machine: Machine): Promise<Finding> {
  const site = await findLearner(machine);
  if ('result' in site) return site;
  const { access, clientUrl, peerUrl } = site;
  const ours = await medianSyncTime({ ...access, endpoint: clientUrl }).catch(() => 'late' as const);
  if (ours === 'late') return unanswered('The etcd on this machine did not give its metrics.');
  if (ours === undefined) return skipped('Our learner has timed no sync.');
  if (ours <= slowestHealthySync) return fine(`Our learner's recent syncs mostly take ${inWords(ours)}.`);

  const answers = await Promise.all(
    peersInManifest(machine.files, peerUrl).map((host) =>
      medianSyncTime({ ...access, endpoint: httpsUrl(host, 2379) }).catch(() => undefined),
    ),
  );
  // A write waits for the quickest voters that make a quorum, so the last of those sets the cluster's pace.
  const times = answers.filter((time) => time !== undefined).sort((a, b) => a - b);
  const pace = times.slice(0, quorumOf(answers.length)).at(-1);
  const seen = `Our learner's recent syncs mostly take ${inWords(ours)}`;
  if (pace === undefined) return unanswered(`${seen}, and no voter has given its own times.`);
  const evidence = `${seen}, and the voters' take ${inWords(pace)}.`;
  return ours > tolerance * pace ? found(diagnose('etcd-disk-slow', evidence)) : fine(evidence);
}

function inWords(bound: number): string {
  if (bound === Number.POSITIVE_INFINITY) return 'many seconds';
  const milliseconds = Math.round(bound * 1000);
  return bound > slowestHealthySync ? `${milliseconds / 2} to ${milliseconds} ms` : `at most ${milliseconds} ms`;
}
