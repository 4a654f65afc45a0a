import { hostPaths } from '../../bottlerocket/paths.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import { etcdSite } from '../../etcd/membership/site.ts';
import { askLocalMember } from '../../etcd/membership/view.ts';
import { parsePod, probeUrls } from '../../kubernetes/manifest.ts';
import type { Machine } from '../../node/machine.ts';
import { explainUnhealthy, logsOf, podFailure } from '../../node/pods.ts';
import { type Finding, fine, found, skipped, tooLate } from '../finding.ts';

export function checkStaticPods(machine: Machine): Promise<Finding> | Finding {
  const keys = machine.files.list(hostPaths.staticPods);
  return keys.length > 0 ? checkPods(machine, keys) : skipped('The host has none.');
}

export function checkLocalApiServer(machine: Machine): Promise<Finding> | Finding {
  const key = 'kube-apiserver';
  return renderedManifest(machine.files, key) ? checkPods(machine, [key]) : skipped('None runs here.');
}

async function checkPods(machine: Machine, keys: string[]): Promise<Finding> {
  const findings = await Promise.all(keys.map((key) => checkPod(machine, key)));
  const first = (wanted: Finding['result']): Finding | undefined => findings.find(({ result }) => result === wanted);
  const summary = findings.map(({ evidence }) => evidence).join(', ');
  return first('problem') ?? first('could-not-tell') ?? fine(`${summary}.`);
}

async function checkPod(machine: Machine, key: string): Promise<Finding> {
  const failure = await podFailure(machine, key);
  if (failure && key === 'kube-apiserver' && (await hasLearner(machine)))
    return fine(`${key} waits for our learner's promotion`);
  if (failure) {
    const problem = await explainUnhealthy(machine, key, failure);
    const isUnproven = failure.isUnproven && problem.id !== 'static-pod-crashing';
    return isUnproven ? tooLate(`${key}: ${failure.reason}.`, problem) : found(problem);
  }
  const pod = parsePod(renderedManifest(machine.files, key));
  if (probeUrls(pod).length > 0) return fine(`${key} is healthy`);
  const logs = await logsOf(machine, key);
  return fine(`${pod?.metadata.name ?? key} has ${logs.length > 0 ? 'started' : 'not started'} (no probe)`);
}

/** A learner serves no client, so the API server beside it cannot be healthy. The check of etcd says why it is one. */
async function hasLearner(machine: Machine): Promise<boolean> {
  const site = etcdSite(machine);
  return site !== undefined && (await askLocalMember(site))?.isLearner === true;
}
