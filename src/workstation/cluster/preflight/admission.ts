import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { type Finding, fine, found, skipped, tooLate } from '../../../checks/finding.ts';
import { admissionRefusalIn } from '../../../kubernetes/refusal.ts';
import { controlPlaneRole, marksOf } from '../../../node/own-node.ts';
import { formatDuration } from '../../../system/duration.ts';
import type { HttpResponse } from '../../../system/http.ts';
import { type Cluster, diagnosisOf, list, refusalOf } from '../access/cluster.ts';
import { type ClusterNode, listNodes } from '../objects.ts';
import type { PreflightCheck } from './subject.ts';

const groupPath = '/apis/admissionregistration.k8s.io/v1';
const shareOfTimeout = 0.6;

const words = z.array(z.string()).default([]);
const rules = z.array(z.object({ apiGroups: words, resources: words, operations: words })).default([]);
const metadata = z.object({ name: z.string() });
const webhooksSchema = z.object({ metadata, webhooks: z.array(z.object({ rules })).default([]) });
const policySchema = z.object({
  metadata,
  spec: z.object({ matchConstraints: z.object({ resourceRules: rules }).prefault({}) }),
});

type Rule = z.infer<typeof rules>[number];

type Operation = 'CREATE' | 'UPDATE';

/** What a webhook will say cannot be read from its configuration, so the API server is asked in a dry run. */
export const checkAdmission: PreflightCheck = async ({ cluster }) => {
  const [onCreate, onUpdate] = await Promise.all([gatesForNodes(cluster, 'CREATE'), gatesForNodes(cluster, 'UPDATE')]);
  if (onCreate.length + onUpdate.length === 0) return fine('No webhook or policy applies to a new Node.');

  const model = (await listNodes(cluster)).find((node) => marksOf(node).hasRole);
  const findings = await Promise.all([
    onCreate.length > 0 ? tryRegistering(cluster, onCreate, model) : [],
    onUpdate.length > 0 && model ? tryMarking(cluster, onUpdate, model) : [],
  ]);
  return findings.flat();
};

function tryRegistering(cluster: Cluster, gates: string[], model: ClusterNode | undefined): Promise<Finding> {
  return judgeDryRun(cluster, 'a new Node', gates, cluster.send('/api/v1/nodes?dryRun=All', nodeLike(model)));
}

/** kubeadm marks the Node once its member votes. The right to patch Nodes is too strong to ask of everyone. */
function tryMarking(cluster: Cluster, gates: string[], { metadata }: ClusterNode): Promise<Finding> {
  const path = `/api/v1/nodes/${encodeURIComponent(metadata.name)}?dryRun=All`;
  const dryRun = cluster.send(path, { metadata: { labels: { [controlPlaneRole]: '' } } }, true);
  return judgeDryRun(cluster, 'marking a Node', gates, dryRun).catch((error: unknown) => {
    if (diagnosisOf(error).id !== 'too-few-rights') throw error;
    return skipped(`Not seen, for want of the right to patch Nodes: whether ${gates.join(', ')} let a Node be marked.`);
  });
}

async function judgeDryRun(
  cluster: Cluster,
  what: string,
  gates: string[],
  dryRun: Promise<HttpResponse>,
): Promise<Finding> {
  const applying = `These apply: ${gates.join(', ')}.`;
  const limit = cluster.timeout * shareOfTimeout;
  const response = await Promise.race([dryRun, sleep(limit, undefined, { ref: false })]);
  if (!response) {
    const advice = 'A webhook that hangs can take 30s to fail, so give --timeout 1m for its verdict.';
    return tooLate(`A dry run of ${what} got no answer within ${formatDuration(limit)}. ${applying} ${advice}`);
  }
  if (response.status < 300) return fine(`A dry run of ${what} was admitted. ${applying}`);
  const refusal = refusalOf(response);
  const { id, seen } = refusal.diagnosis;
  const problem = id === 'too-few-rights' ? undefined : admissionRefusalIn(`A dry run of ${what}: ${seen}`);
  if (!problem) throw refusal;
  return found(problem);
}

async function gatesForNodes(cluster: Cluster, operation: Operation): Promise<string[]> {
  const [validating, mutating, policies] = await Promise.all([
    list(cluster, `${groupPath}/validatingwebhookconfigurations`, webhooksSchema),
    list(cluster, `${groupPath}/mutatingwebhookconfigurations`, webhooksSchema),
    list(cluster, `${groupPath}/validatingadmissionpolicies`, policySchema),
  ]);
  const matches = (rule: Rule): boolean => matchesNodes(rule, operation);
  const applying = [
    ...[...validating, ...mutating].filter(({ webhooks }) => webhooks.some(({ rules }) => rules.some(matches))),
    ...policies.filter(({ spec }) => spec.matchConstraints.resourceRules.some(matches)),
  ];
  return applying.map(({ metadata }) => metadata.name);
}

function matchesNodes({ apiGroups, resources, operations }: Rule, operation: Operation): boolean {
  const covers = (listed: string[], ...wanted: string[]) => listed.some((entry) => ['*', ...wanted].includes(entry));
  return covers(apiGroups, '') && covers(resources, 'nodes', 'nodes/*', '*/*') && covers(operations, operation);
}

/** A Node as the next control plane's kubelet would register it, with the name and labels of one that is there. */
function nodeLike(model: ClusterNode | undefined): object {
  const stem = model?.metadata.name.replace(/-[^-]*$/, '') ?? 'control-plane';
  const name = `${stem}-${randomUUID().slice(0, 5)}`;
  const labels = { ...model?.metadata.labels, 'kubernetes.io/hostname': name };
  const taints = [{ key: controlPlaneRole, effect: 'NoSchedule' }];
  return { apiVersion: 'v1', kind: 'Node', metadata: { name, labels }, spec: { taints } };
}
