import { hostPaths } from '../../bottlerocket/paths.ts';
import { isRealManifest, renderedManifest, storedManifest } from '../../bottlerocket/static-pods.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { etcdSite } from '../../etcd/local/site.ts';
import { askLocalMember } from '../../etcd/local/view.ts';
import { components } from '../../kubeadm/outputs.ts';
import { parsePod, probeUrls } from '../../kubernetes/manifest.ts';
import type { Machine } from '../../node/machine.ts';
import { explainUnhealthy, logsOf, podFailure, whyUnsteady } from '../../node/pods/health.ts';
import { isRecordedAsFinished } from '../../node/state.ts';
import { type Finding, fine, found, skipped, tooLate } from '../finding.ts';

/** What a node of any role must keep running, if it ever had it. */
const essential = [...components, 'etcd'];

export async function checkStaticPods(machine: Machine): Promise<Finding> {
  const missing = isRecordedAsFinished(machine.files) && (await disabledPod(machine));
  if (missing) return found(missing);
  const keys = machine.files.list(hostPaths.staticPods);
  return keys.length > 0 ? checkPods(machine, keys) : skipped('The host has none.');
}

async function disabledPod(machine: Machine): Promise<Diagnosis | undefined> {
  const settings = await machine.host.kubernetes(machine);
  const isDisabled = (key: string): boolean =>
    settings['static-pods']?.[key]?.enabled === false && isRealManifest(storedManifest(settings, key));
  const keys = essential.filter(isDisabled);
  if (keys.length === 0) return undefined;
  const seen = `The host's settings disable ${keys.join(', ')}.`;
  return diagnose('static-pod-missing', seen, { action: { kind: 'enable-static-pods', pods: keys } });
}

/** No step waits for these, since nothing shows when one is ready. */
export async function checkPodsWithoutProbe(machine: Machine): Promise<Finding> {
  const { files } = machine;
  const hasNoProbe = (key: string): boolean => probeUrls(parsePod(renderedManifest(files, key))).length === 0;
  const keys = files.list(hostPaths.staticPods).filter(hasNoProbe);
  const problems = await Promise.all(keys.map((key) => whyUnsteady(machine, key)));
  const problem = problems.find(Boolean);
  return problem ? found(problem) : fine('None is failing.');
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
    const isUnproven = failure.isUnproven && problem.id === 'static-pod-unhealthy';
    return isUnproven ? tooLate(`${key}: ${failure.reason}.`, problem) : found(problem);
  }
  const pod = parsePod(renderedManifest(machine.files, key));
  if (probeUrls(pod).length > 0) return fine(`${key} is healthy`);
  const problem = await whyUnsteady(machine, key);
  if (problem) return found(problem);
  const logs = await logsOf(machine, key);
  return fine(`${pod?.metadata.name ?? key} has ${logs.length > 0 ? 'started' : 'not started'} (no probe)`);
}

/** A learner serves no client, so the API server beside it cannot be healthy. The check of etcd says why it is one. */
async function hasLearner(machine: Machine): Promise<boolean> {
  const site = etcdSite(machine);
  return site !== undefined && (await askLocalMember(site))?.isLearner === true;
}
