import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parse, stringify } from 'yaml';
import { addArgument, type KubeadmDocument } from '../lab/cluster/kubeadm-config.ts';
import type { UserFile } from '../lab/cluster/user-data.ts';
import { kubeletCertificate, type LabNode, scenario, until } from '../lab/index.ts';

const PATCHES = '/etc/kubernetes/patches';
const DISCOVERY = '/etc/kubernetes/discovery.conf';
const OWN_DNS = '169.254.20.10';

const patches: UserFile[] = ['etcd', 'kube-apiserver'].map((target) => ({
  path: `${PATCHES}/${target}+merge.yaml`,
  content: stringify({ metadata: { labels: { patched: 'by-user' } } }),
}));

const clusterDns = (node: LabNode) =>
  parse(readFileSync(node.path('/etc/kubernetes/kubelet/config'), 'utf8')).clusterDNS;

export default scenario({ about: "the user's kubeadm options and kubelet settings are honoured" }, async (lab) => {
  const cluster = { server: `https://${lab.endpoint}:6443`, 'certificate-authority-data': btoa(lab.pki.ca.cert) };
  const discoveryFile = (token: string): UserFile => ({
    path: DISCOVERY,
    content: stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'lab', cluster }],
      users: [{ name: 'joiner', user: { token } }],
      contexts: [{ name: 'join', context: { cluster: 'lab', user: 'joiner' } }],
      'current-context': 'join',
    }),
  });
  const discoverByFile = (config: KubeadmDocument) => {
    config.discovery = { file: { kubeConfigPath: DISCOVERY } };
  };
  const unnamed = (config: KubeadmDocument) => delete config.nodeRegistration?.name;
  const common = { patches: { directory: PATCHES } };

  const first = await lab.init({
    bottlerocket: { kubernetes: { 'cluster-dns-ip': OWN_DNS } },
    files: (files) => files.push(...patches),
    kubeadm(config, { controllerManager }) {
      unnamed(config);
      addArgument(controllerManager as { extraArgs: object }, 'cluster-signing-duration', '720h');
      Object.assign(config, common, { localAPIEndpoint: { bindPort: 7443 }, skipPhases: ['addon/kube-proxy'] });
    },
  });
  const token = await lab.createToken();
  const [second, worker] = await Promise.all([
    lab.joinControlPlane({
      token,
      bottlerocket: { kubernetes: { 'hostname-override': 'renamed' } },
      files: (files) => files.push(...patches, discoveryFile(token)),
      kubeadm(config) {
        discoverByFile(config);
        const controlPlane = { localAPIEndpoint: { bindPort: 8443 } };
        Object.assign(config, common, { controlPlane, skipPhases: ['control-plane-join/mark-control-plane'] });
      },
    }),
    lab.joinWorker({
      token,
      bottlerocket: { kubernetes: { 'cluster-dns-ip': OWN_DNS } },
      files: (files) => files.push(discoveryFile(token)),
      kubeadm(config) {
        discoverByFile(config);
        unnamed(config);
      },
    }),
  ]);
  const names = (...args: string[]) => lab.kubectl('get', ...args, '--output=jsonpath={.items[*].metadata.name}');

  // A missing name is the hostname, and hostname-override beats a given one.
  assert.equal(await names('nodes'), 'cp-1 renamed worker-1');
  const members = (await lab.members()).map(({ name, isLearner }) => `${name} ${isLearner ? 'learner' : 'voter'}`);
  assert.deepEqual(members.sort(), ['cp-1 voter', 'renamed voter']);
  await lab.etcdctl('endpoint', 'health', '--cluster');

  assert.equal(kubeletCertificate(first).days, 30);

  const dns = await lab.kubectl('get', 'service/kube-dns', '-n', 'kube-system', '--output=jsonpath={.spec.clusterIP}');
  assert.notEqual(dns, OWN_DNS);
  assert.deepEqual([first, second, worker].map(clusterDns), [[OWN_DNS], [dns], [OWN_DNS]]);

  for (const [{ address }, port] of [[first, 7443] as const, [second, 8443] as const]) {
    const ready = (at: number) => lab.kubectl(`--server=https://${address}:${at}`, 'get', '--raw=/readyz');
    assert.equal(await ready(port), 'ok');
    await assert.rejects(ready(6443), /refused/);
  }

  assert.equal(await names('daemonsets', '--all-namespaces'), '', 'kube-proxy was in skipPhases');
  assert.equal(await names('nodes', '--selector=node-role.kubernetes.io/control-plane'), 'cp-1');

  const patched = async () => {
    const pods = await names('pods', '--namespace=kube-system', '--selector=patched=by-user');
    assert.equal(pods, 'etcd-cp-1 etcd-renamed kube-apiserver-cp-1 kube-apiserver-renamed');
    return true;
  };
  await until('the patched pods are listed', patched, 90_000, 1000);
});
