import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { scenario, until } from '../lab/index.ts';
import { servedCertificate } from '../lab/machine/served-certificate.ts';

const ROOT = '/run/renewal/root';
const MOUNT_IMAGE = `mkdir -p /run/renewal/{root,upper,work} && cd /run/renewal && mount -t overlay overlay \
  -o "lowerdir=$(</etc/host-containers/kubeadm-bootstrap/layers),upperdir=upper,workdir=work" root`;
const BINDS = ['/var/lib/kubeadm', '/etc/kubernetes'].map(
  (target) => `--mount=type=bind,src=/var/lib/kubeadm,dst=${target},options=rbind:rw`,
);

export default scenario({ about: "EKS Anywhere's certificate renewal, run straight from the image" }, async (lab) => {
  const node = await lab.init();
  const image = lab.site.registry.images.get(await lab.imageSource());
  assert.ok(image);
  await node.exec(['bash', '-c', MOUNT_IMAGE]);
  // The lab has no registry for `ctr image pull`, so ctr is given the image's root and configuration.
  const { Entrypoint, Env } = image.config;
  const run = ['ctr', 'run', ...BINDS, ...(Env ?? []).map((entry) => `--env=${entry}`), '--rm', '--rootfs', ROOT];
  const certs = async (...args: string[]) =>
    (await node.exec([...run, 'tmp-cert-renew', ...(Entrypoint ?? []), '/opt/bin/kubeadm', 'certs', ...args])).stdout;

  const served = async () => (await servedCertificate(lab.site.balancer, node.address, 6443)).fingerprint256;
  const onDisk = () =>
    ['apiserver', 'etcd/server', 'etcd/peer', 'apiserver-etcd-client'].map(
      (name) => new X509Certificate(readFileSync(node.path(`/var/lib/kubeadm/pki/${name}.crt`))).fingerprint256,
    );
  const before = onDisk();
  assert.equal(await served(), before[0]);
  await lab.kubectl('create', 'configmap', 'before-renewal');
  const state = node.state();

  assert.doesNotMatch(await certs('renew', 'all'), /MISSING/);
  const after = onDisk();
  assert.equal(new Set([...before, ...after]).size, 2 * before.length, 'a certificate was not renewed');
  const expiry = await certs('check-expiration');
  assert.doesNotMatch(expiry, /MISSING/);
  for (const name of ['admin.conf', 'apiserver', 'etcd-server'])
    assert.match(expiry, RegExp(`^${name} .* 36\\dd `, 'm'));
  assert.deepEqual(node.state(), state, 'the bootstrap ran again');

  // Renewal then turns every static pod off and on, so none may be a leftover of the bootstrap.
  const pods = Object.keys(node.settings().kubernetes?.['static-pods'] ?? {}).sort();
  assert.deepEqual(pods, ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-vip']);
  const turn = (on: boolean, keys: string[]) =>
    node.apiclient(['set', ...keys.map((key) => `settings.kubernetes.static-pods.${key}.enabled=${on}`)]);
  const runs = async (name: string) => (await node.exec(['busybox', 'pidof', name], { reject: false })).exitCode === 0;
  // etcd goes last, so that the API server can stop cleanly.
  await turn(false, pods.slice(1));
  await until('the API server stops', async () => !(await runs('kube-apiserver')), 60_000, 250);
  await turn(false, ['etcd']);
  await until('etcd stops', async () => !(await runs('etcd')), 60_000, 250);
  await turn(true, pods);

  await until('the cluster is back', () => lab.api('GET', '/api/v1/namespaces/default/configmaps/before-renewal'));
  assert.equal(await served(), after[0]);
  await lab.kubectl(
    `--kubeconfig=/run/lab/${node.machine.spec.id}/var/lib/kubeadm/admin.conf`,
    'get',
    'node',
    node.name,
  );
  await lab.etcdctl('endpoint', 'health');
});
