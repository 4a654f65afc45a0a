import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { readClusterList } from '../../../../src/workstation/bundles/clusters.ts';
import { readEntries } from '../../../../src/workstation/bundles/manifest.ts';
import { planChanges } from '../../../../src/workstation/bundles/replace.ts';
import { predictRollout } from '../../../../src/workstation/bundles/rollout.ts';
import { clusters, custom, edited, manifest, source } from './fixtures.ts';

const maybe = 'rolls-if-bottlerocket';

/** The prediction for each cluster, after `change` has had its way with the listed objects. */
function predict(change = () => {}, images = { 1.34: custom }) {
  const list = parse(clusters);
  change(Object.fromEntries(list.items.map((item) => [item.metadata.name, item])), list.items);
  const entries = readEntries(source(manifest));
  const changes = planChanges(entries, new Map(Object.entries(images)));
  const [mgmt, shop, archive] = predictRollout(readClusterList(source(JSON.stringify(list))), entries, changes);
  return { mgmt, shop, archive };
}

const verdicts = ({ nodeGroups }) => Object.fromEntries(nodeGroups.map(({ name, verdict }) => [name, verdict]));

test('clusters that share the Bundles roll; one on another release does not', () => {
  expect(predict()).toMatchObject({
    mgmt: { role: 'management', verdict: maybe, paused: false, changing: false },
    shop: { role: 'workload', verdict: maybe },
    archive: { role: 'workload', verdict: 'stays' },
  });
});

test("etcd and workers follow the cluster's version, unless the workers have their own", () => {
  expect(verdicts(predict().shop)).toEqual({
    'control plane': maybe,
    etcd: maybe,
    'workers md-0': maybe,
    'workers legacy': 'stays',
  });
  expect(verdicts(predict(undefined, { 1.33: 'r.example.com/boot:v1' }).shop)).toEqual({
    'control plane': 'stays',
    etcd: 'stays',
    'workers md-0': 'stays',
    'workers legacy': maybe,
  });
});

test.each([
  ['bottlerocket', 'default', 'rolls'],
  ['ubuntu', 'default', 'stays'],
  ['ubuntu', 'elsewhere', maybe],
])('a %s machine config in the namespace %s: %s', (osFamily, namespace, verdict) => {
  const { mgmt } = predict(({ mgmt: { apiVersion } }, items) =>
    items.push({
      apiVersion,
      kind: 'VSphereMachineConfig',
      metadata: { name: 'mgmt-cp', namespace },
      spec: { osFamily },
    }),
  );
  expect(verdicts(mgmt)['control plane']).toBe(verdict);
});

test.each([
  ['bundlesRef wins', { bundlesRef: { name: 'bundles-112', namespace: 'eksa-system' } }, maybe],
  ['a Bundles in another namespace', { bundlesRef: { name: 'bundles-112', namespace: 'default' } }, 'stays'],
  ["no release means the management cluster's", { eksaVersion: null }, maybe],
  ['a release that is not listed', { eksaVersion: 'v0.23.0' }, 'unknown'],
  ['a version that the manifest lacks', { eksaVersion: 'v0.24.1', kubernetesVersion: '1.29' }, 'unknown'],
  ['no Bottlerocket', { eksaVersion: 'v0.24.1', datacenterRef: { kind: 'NutanixDatacenterConfig' } }, 'stays'],
])('%s', (_, spec, verdict) => {
  expect(predict(({ archive }) => Object.assign(archive.spec, spec)).archive.verdict).toBe(verdict);
});

test('a development release is found by its name', () => {
  const { mgmt } = predict((objects) => {
    objects.mgmt.spec.eksaVersion = 'v0.25.0-dev+build.7';
    objects['eksa-v0-24-1'].metadata.name = 'eksa-v0-25-0-dev-plus-build-7';
  });
  expect(mgmt.verdict).toBe(maybe);
});

test('pausing delays the roll, a pending change starts it, and deletion prevents it', () => {
  const { mgmt, shop } = predict(({ mgmt, shop }) => {
    mgmt.metadata.generation = 3;
    shop.metadata.annotations = { 'anywhere.eks.amazonaws.com/paused': 'true' };
  });
  expect(mgmt).toMatchObject({ verdict: maybe, changing: true });
  expect(shop).toMatchObject({ verdict: maybe, paused: true });
  const deleted = predict(({ shop }) => Object.assign(shop.metadata, { deletionTimestamp: '2026-01-30T00:00:00Z' }));
  expect(deleted.shop.verdict).toBe('stays');
});

test('the installed Bundles, if listed, is what the result is compared with', () => {
  const installed = parse(edited.replace('v1-33-23-eks-a-112', 'ours'));
  expect(verdicts(predict((_, items) => items.push(installed)).shop)).toMatchObject({
    'control plane': 'stays',
    'workers legacy': maybe,
  });
});

test("Cluster API's clusters are refused", () => {
  const text = 'apiVersion: cluster.x-k8s.io/v1beta1\nkind: Cluster\nmetadata: {name: mgmt}';
  expect(() => readClusterList(source(text))).toThrow('holds no Cluster');
});

test.each([
  ['kind: Cluster', 'kind: cluster'],
  ['kind: Cluster', 'kind:'],
  ['anywhere.eks', 'anywere.eks'],
])('a cluster with %j typed as %j does not vanish from the report', (right, wrong) => {
  expect(() => readClusterList(source(clusters.replace(right, wrong)))).toThrow('line 4: What looks like a Cluster');
});
