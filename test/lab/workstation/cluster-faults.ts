import { editClusterConfiguration } from '../cluster/cluster-api.ts';
import { peerUrl } from '../cluster/etcd.ts';
import { addDeadLearner } from '../etcd-faults.ts';
import type { Lab } from '../lab.ts';
import { until } from '../until.ts';

// Faults of a whole cluster. Each returns its cure.

export type Cure = () => Promise<unknown>;

const WEBHOOKS = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';

export async function deleteObject(lab: Lab, collection: string, name: string): Promise<Cure> {
  const saved = await lab.api<object>('GET', `${collection}/${name}`);
  await lab.api('DELETE', `${collection}/${name}`);
  return () => lab.api('POST', collection, { ...saved, metadata: { name } });
}

export async function configureVersion(lab: Lab, version: string): Promise<Cure> {
  let original: unknown;
  await editClusterConfiguration(lab.site.clients, (config) => {
    original = config.kubernetesVersion;
    config.kubernetesVersion = version;
  });
  return () =>
    editClusterConfiguration(lab.site.clients, (config) => Object.assign(config, { kubernetesVersion: original }));
}

/** Nothing listens where this webhook for Nodes is called. */
export async function addDeadWebhook(lab: Lab, failurePolicy: 'Fail' | 'Ignore', operation = 'CREATE'): Promise<Cure> {
  const webhook = {
    name: 'nodes.lab.test',
    clientConfig: { url: 'https://127.0.0.1:1/' },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['nodes'], operations: [operation] }],
    failurePolicy,
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  };
  await lab.api('POST', WEBHOOKS, { metadata: { name: 'gate' }, webhooks: [webhook] });
  return () => lab.api('DELETE', `${WEBHOOKS}/gate`);
}

export async function addForeignLearner(lab: Lab): Promise<Cure> {
  const id = await addDeadLearner(lab, lab.address(99));
  return () => lab.etcdctl('member', 'remove', id);
}

/** It needs two live voters, or it takes the quorum with it. */
export async function addVoterWithoutMachine(lab: Lab): Promise<Cure> {
  const request = { peerURLs: [peerUrl(lab.address(98))] };
  const add = () => lab.etcd.call<{ member: { ID: string } }>('/v3/cluster/member/add', request);
  const { member } = await until('etcd takes a voter', add, 120_000, 500);
  return () => until('the voter is removed', () => lab.etcdctl('member', 'remove', BigInt(member.ID).toString(16)));
}

export async function raiseNoSpaceAlarm(lab: Lab): Promise<Cure> {
  const [member] = await lab.members();
  await lab.etcd.call('/v3/maintenance/alarm', { action: 'ACTIVATE', alarm: 'NOSPACE', memberID: member?.id });
  return () => lab.etcdctl('alarm', 'disarm');
}

export async function enableEtcdAuth(lab: Lab): Promise<Cure> {
  await lab.etcdctl('role', 'add', 'root');
  // The lab's own certificate has the API server's name.
  for (const user of ['root', 'kube-apiserver-etcd-client']) {
    await lab.etcdctl('user', 'add', user, '--no-password');
    await lab.etcdctl('user', 'grant-role', user, 'root');
  }
  await lab.etcdctl('auth', 'enable');
  return () => lab.etcdctl('auth', 'disable');
}
