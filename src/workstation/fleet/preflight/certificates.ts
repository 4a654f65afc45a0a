import type { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { connect } from 'node:tls';
import type { ClusterCertificates, Validity } from '../../../checks/certificates.ts';
import { configMapSchema } from '../../../kubernetes/resources.ts';
import { bareHost } from '../../../system/network/addresses.ts';
import { parseCertificate } from '../../../system/pki.ts';
import { startDeadline } from '../../../system/poll.ts';
import { type Cluster, read } from '../../reach/cluster.ts';
import { externalEndpoints } from '../../reach/etcd.ts';
import { listStaticPods, podsOf, systemPath } from '../../reach/objects.ts';

const endpointAnnotation = 'kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint';

/**
 * A machine's certificates are all issued when it is bootstrapped, so the one that it serves stands for the rest.
 * The Kubernetes API does not hold that one, and so each server is asked directly.
 */
export async function readCertificates(cluster: Cluster): Promise<ClusterCertificates> {
  const [authorities, servers] = await Promise.all([readAuthorities(cluster), listServers(cluster)]);
  const served = await Promise.all(servers.map(({ url }) => servedCertificate(url, cluster.timeout / 4)));
  const leaves = servers.flatMap(({ name }, index) => validityOf(`The certificate of ${name}`, served[index]));
  const unreached = servers.filter((_, index) => !served[index]).map(({ name }) => name);
  return { certificates: [...authorities, ...leaves], unreached };
}

function validityOf(name: string, certificate: X509Certificate | undefined): Validity[] {
  return certificate ? [{ name, from: new Date(certificate.validFrom), to: new Date(certificate.validTo) }] : [];
}

async function readAuthorities(cluster: Cluster): Promise<Validity[]> {
  const path = `${systemPath}/configmaps/extension-apiserver-authentication`;
  const bundles = (await read(cluster, path, configMapSchema))?.data ?? {};
  // A bundle keeps the old CA beside the new one after a rotation, so its latest counts.
  const latestIn = (name: string, bundle = ''): Validity[] => {
    const all = bundle.split(/(?=-----BEGIN CERTIFICATE)/).flatMap((pem) => validityOf(name, parseCertificate(pem)));
    return all.sort((a, b) => a.to.getTime() - b.to.getTime()).slice(-1);
  };
  return [
    ...latestIn('The cluster CA', bundles['client-ca-file']),
    ...latestIn('The front-proxy CA', bundles['requestheader-client-ca-file']),
  ];
}

async function listServers(cluster: Cluster): Promise<{ name: string; url: string }[]> {
  const pods = await listStaticPods(cluster);
  const apiServers = podsOf(pods, 'kube-apiserver').map(({ metadata, spec }) => ({
    name: `the API server on ${spec.nodeName}`,
    url: `https://${metadata.annotations[endpointAnnotation] ?? ''}`,
  }));
  const etcdUrls = podsOf(pods, 'etcd').length > 0 ? [] : externalEndpoints(pods);
  return [
    { name: 'the endpoint', url: cluster.server },
    ...apiServers,
    ...etcdUrls.map((url) => ({ name: `etcd at ${url}`, url })),
  ];
}

/** Only a handshake takes place and only dates are read, so the certificate need not be trusted. */
function servedCertificate(url: string, timeout: number): Promise<X509Certificate | undefined> {
  if (!URL.canParse(url)) return Promise.resolve(undefined);
  return new Promise((resolve) => {
    const host = bareHost(url);
    const port = Number(new URL(url).port || 443);
    const socket = connect({ host, port, servername: isIP(host) ? undefined : host, rejectUnauthorized: false });
    const end = (certificate?: X509Certificate): void => {
      cancelDeadline();
      socket.destroy();
      resolve(certificate);
    };
    const cancelDeadline = startDeadline(timeout, end);
    socket.on('secureConnect', () => end(socket.getPeerX509Certificate()));
    socket.on('error', () => end());
  });
}
