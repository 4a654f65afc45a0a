import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import type { GroupStatus } from '../../src/workstation/fleet/adoption/status.ts';
import type { PreflightReport } from '../../src/workstation/fleet/preflight/report.ts';
import { type Lab, scenario } from '../lab/index.ts';
import { hostPort } from '../lab/machine/network.ts';
import { stockName } from '../lab/registry/workstation.ts';
import { Inventory, type Kind } from '../lab/workstation/inventory.ts';
import { Operator } from '../lab/workstation/operator.ts';

const about = 'adopt --status and preflight follow an adoption from the Bundles to the templates and the machines';

const EKSA = 'anywhere.eks.amazonaws.com/v1alpha1';
const patient = '--timeout=30s';

type Status = { groups?: GroupStatus[]; problem?: { id: string } };

function bundles(kubeVersion: string, uri: string) {
  const versionsBundles = [{ kubeVersion, bottlerocketHostContainers: { kubeadmBootstrap: { uri } } }];
  return { apiVersion: EKSA, kind: 'Bundles', metadata: { name: 'bundles-112' }, spec: { versionsBundles } };
}

/** The part of each kind's spec that names the image. */
function specsWith(image: string) {
  const [imageRepository, imageTag] = image.split(':');
  const kubeadm = {
    format: 'bottlerocket',
    joinConfiguration: { bottlerocketBootstrap: { imageRepository, imageTag } },
  };
  const etcdadm = { format: 'bottlerocket', bottlerocketConfig: { bootstrapImage: image } };
  return {
    KubeadmControlPlane: { kubeadmConfigSpec: kubeadm },
    KubeadmConfigTemplate: { template: { spec: kubeadm } },
    EtcdadmCluster: { etcdadmConfigSpec: etcdadm },
    KubeadmConfig: kubeadm,
    EtcdadmConfig: etcdadm,
  };
}

/** One cluster that manages itself, with external etcd and workers. Every object is named `self`. */
async function describeCluster(lab: Lab, node: string, minor: string, image: string): Promise<void> {
  const inventory = await Inventory.open(lab);
  const self = { name: 'self' };
  const { version } = lab.release;
  await inventory.addCluster('self', hostPort(lab.endpoint, 6443), {
    controlPlaneRef: self,
    managedExternalEtcdRef: self,
  });
  for (const [kind, spec] of Object.entries(specsWith(image))) {
    await inventory.add(kind as Kind, { metadata: self, spec: { ...spec, version } });
  }
  const machine = { clusterName: 'self', version, bootstrap: { configRef: self } };
  await inventory.add('MachineDeployment', {
    metadata: self,
    spec: { clusterName: 'self', template: { spec: machine } },
  });
  for (const label of ['control-plane', 'etcd-cluster', 'deployment-name']) {
    const metadata = { name: `self-${label}`, labels: { [`cluster.x-k8s.io/${label}`]: 'self' } };
    const status = { phase: 'Running', nodeRef: label === 'control-plane' ? { name: node } : undefined };
    await inventory.add('Machine', { metadata, spec: machine, status });
  }

  await lab.kubectl('create', 'namespace', 'eksa-system');
  for (const kind of ['Cluster', 'EKSARelease', 'Bundles']) await inventory.define(EKSA, kind);
  const release = { metadata: { name: 'eksa-v0-24-1' }, spec: { bundlesRef: { name: 'bundles-112' } } };
  await inventory.create(EKSA, 'Cluster', 'default', { metadata: self, spec: { eksaVersion: 'v0.24.1' } });
  await inventory.create(EKSA, 'EKSARelease', 'eksa-system', release);
  await inventory.create(EKSA, 'Bundles', 'eksa-system', bundles(minor, image));
}

export default scenario({ about }, async (lab) => {
  const minor = `1.${lab.release.minor}`;
  const stock = stockName('origin.lab.test', minor);
  const ours = `platform.lab.test/platform/bootstrapctl:v0.1.0-k8s-${minor}`;
  await describeCluster(lab, (await lab.init()).name, minor, stock);

  const operator = await Operator.open(lab, ['fleet', 'machine-configs']);
  const inspector = await Operator.open(lab, ['view', 'etcd', 'preflight', 'fleet', 'kubeconfigs']);
  writeFileSync(operator.path('stock.json'), JSON.stringify(bundles(minor, stock)));
  writeFileSync(operator.path('ours.json'), JSON.stringify(bundles(minor, ours)));

  const patch =
    (...object: string[]) =>
    (spec: object) =>
      lab.kubectl('patch', ...object, '--type=merge', `--patch=${JSON.stringify({ spec })}`);
  const install = (image: string) =>
    patch('bundles', 'bundles-112', '--namespace=eksa-system')(bundles(minor, image).spec);
  const adoptIn = async (...kinds: (keyof ReturnType<typeof specsWith>)[]) => {
    for (const kind of kinds) await patch(kind, 'self')(specsWith(ours)[kind]);
  };
  const assertStatus = async (file: string[], ...ids: string[]) => {
    const { exitCode, groups } = await operator.json<Status>('adopt', ...file, '--status', patient);
    const found = groups?.map(({ role, diagnoses }) => [role, ...diagnoses.map(({ id }) => id)]);
    const expected = ['control-plane', 'etcd', 'worker'].map((role) => [role, ...ids]);
    assert.deepEqual([exitCode, found], [ids.length > 0 ? 1 : 0, expected]);
  };
  const assertPreflight = async (flags: string[], result: string, id?: string) => {
    const report = await inspector.json<PreflightReport & { clusters?: PreflightReport[] }>(
      'preflight',
      patient,
      ...flags,
    );
    const check = (report.clusters?.[0] ?? report).checks.find(({ name }) => name === 'bootstrap-image');
    assert.deepEqual([check?.result, check?.diagnosis?.id], [result, id], check?.evidence);
  };

  await assertStatus(['stock.json']);
  await assertStatus([], 'adopt-bundles-differ', 'adopt-template-differs');

  lab.log('the Bundles is overridden, and no spec has changed');
  await install(ours);
  await assertStatus(['ours.json'], 'adopt-template-differs');
  await assertPreflight([], 'warning', 'adopt-template-differs');

  lab.log('the templates change, and then the machines');
  await adoptIn('KubeadmControlPlane', 'KubeadmConfigTemplate', 'EtcdadmCluster');
  await assertStatus(['ours.json'], 'adopt-machines-differ');
  await assertPreflight([], 'ok');
  await adoptIn('KubeadmConfig', 'EtcdadmConfig');
  await assertStatus(['ours.json']);
  assert.match((await operator.run(['adopt', '--status', patient])).stdout, /3 on bootstrapctl, 0 short, 0 unknown/);

  const refused = await inspector.json<Status>('adopt', '--status', patient);
  assert.deepEqual([refused.exitCode, refused.problem?.id], [1, 'too-few-rights']);

  lab.log('an upgrade without the override installs the stock Bundles');
  await install(stock);
  await assertStatus(['ours.json'], 'adopt-bundles-differ');
  await assertPreflight(['--all-clusters'], 'warning', 'adopt-bundles-differ');
});
