import { join } from 'node:path';
import { Clients } from '../cluster/clients.ts';
import { createPki, issue } from '../cluster/pki.ts';
import type { Lab } from '../lab.ts';
import { hostPort } from '../machine/network.ts';
import { LAB_FOLDER } from '../machine/sandbox.ts';
import { writeFiles } from '../parts/debian.ts';
import { kubeconfig } from '../site.ts';
import { Daemon } from './daemon.ts';

export const MANAGEMENT_FOLDER = `${LAB_FOLDER}/management`;
export const MANAGEMENT_KUBECONFIG = `${MANAGEMENT_FOLDER}/kubeconfig`;

const ETCD_URL = 'http://127.0.0.1:2379';

export interface ManagementServer {
  clients: Clients;
  /** Signs the `tls.crt` in the management folder, which the API server and the webhooks all serve. */
  caCertificate: string;
  daemons: Daemon[];
}

/** Starts an etcd and an API server at the lab's gateway address, under a CA of their own. */
export async function startManagementServer(lab: Lab): Promise<ManagementServer> {
  const { sandbox, network, balancer, etcdRelease } = lab.site;
  const scratch = sandbox.outside(LAB_FOLDER);
  const pki = await createPki(scratch);
  const serving = await issue(scratch, {
    subject: '/CN=management',
    issuer: pki.ca,
    altNames: `IP:${network.observer}`,
  });
  await writeFiles(sandbox.outside(MANAGEMENT_FOLDER), {
    'ca.crt': pki.ca.cert,
    'tls.crt': serving.cert,
    'tls.key': serving.key,
    'sa.key': pki.serviceAccount.key,
    kubeconfig: kubeconfig(hostPort(network.observer, 6443), pki),
  });

  const file = (name: string) => join(MANAGEMENT_FOLDER, name);
  const etcd = new Daemon(sandbox, 'management-etcd', join(etcdRelease.folder, 'etcd'), {
    'data-dir': file('etcd'),
    'listen-client-urls': ETCD_URL,
    'advertise-client-urls': ETCD_URL,
    'listen-peer-urls': 'http://127.0.0.1:2380',
  });
  const apiServer = new Daemon(sandbox, 'management-api', join(lab.release.folder, 'kube-apiserver'), {
    'etcd-servers': ETCD_URL,
    'bind-address': network.observer,
    'advertise-address': network.observer,
    'authorization-mode': 'RBAC',
    'client-ca-file': file('ca.crt'),
    'tls-cert-file': file('tls.crt'),
    'tls-private-key-file': file('tls.key'),
    'service-account-issuer': 'https://management.lab.test',
    'service-account-key-file': file('sa.key'),
    'service-account-signing-key-file': file('sa.key'),
    'service-cluster-ip-range': '10.97.0.0/24',
  });
  const clients = new Clients(balancer, network.observer, pki);
  await apiServer.untilReady(() => {
    etcd.assertRunning();
    return clients.ready(network.observer);
  });
  return { clients, caCertificate: pki.ca.cert, daemons: [etcd, apiServer] };
}
