import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { type Lab, type NodeOptions, scenario, until } from '../lab/index.ts';
import { servedCertificate } from '../lab/machine/served-certificate.ts';

const AUDIT_POLICY = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- {level: Metadata, users: [lab-admin], verbs: [create], resources: [{resources: [configmaps]}]}
`;

export default scenario(
  { about: 'the endpoint exists only once kube-vip runs', labOptions: { endpoint: 'vip' } },
  async (lab) => {
    const first = await addControlPlane(lab, 'init', 'cp-1');
    await assert.rejects(first.node.exec(['busybox', 'ping', '-c1', '-W1', lab.endpoint]), /100% packet loss/);
    await (await first.node.start()).finished();
    assert.ok(await first.node.holdsAddress(lab.endpoint));

    const second = await addControlPlane(lab, 'control-plane', 'cp-2');
    const joiner = second.node;
    const hasKubeVip = () => joiner.settings().kubernetes?.['static-pods']?.['kube-vip'] !== undefined;
    const release = await joiner.faults.hold('kube-apiserver');
    await joiner.start();
    await until('the joiner waits for its API server', () =>
      joiner.step('wait-control-plane')?.waitingFor?.includes('kube-apiserver'),
    );
    await sleep(2000);
    assert.equal(hasKubeVip(), false, 'kube-vip came before the API server');
    await release();
    await until('kube-vip is handed over', hasKubeVip, 120_000, 10);
    assert.equal(await lab.kubectl(`--server=https://${joiner.address}:6443`, 'get', '--raw=/readyz'), 'ok');
    await joiner.finished();

    for (const { node, serving } of [first, second]) {
      const { volumes, containers } = parse(
        readFileSync(node.path('/etc/kubernetes/static-pods/kube-vip'), 'utf8'),
      ).spec;
      assert.equal(volumes[0].hostPath.path, `/var/lib/kubeadm/${node === joiner ? 'admin' : 'super-admin'}.conf`);
      assert.equal(containers[0].volumeMounts[0].mountPath, '/etc/kubernetes/admin.conf');
      assert.doesNotMatch(Object.keys(containers[0]).join(), /Probe/, 'kube-vip is meant to have no probes');

      const served = await servedCertificate(lab.site.balancer, node.address, 10250);
      assert.equal(served.fingerprint256, serving.fingerprint256, `the kubelet of ${node.name}`);

      await lab.kubectl(`--server=https://${node.address}:6443`, 'create', 'configmap', `via-${node.name}`);
      const audited = () => readFileSync(node.path('/var/log/kubernetes/api-audit.log'), 'utf8');
      await until(`${node.name} audits the request`, () => audited().includes(`"via-${node.name}"`));
    }

    // The joiner's kube-vip works with admin.conf: it takes over.
    await first.node.apiclient(['set', 'kubernetes.static-pods.kube-vip.enabled=false']);
    await first.node.settled();
    await first.node.faults.firewall({ output: ['oif lo tcp dport 6443 tcp flags syn reject'] });
    // The real kube-vip gives the address up by itself, perhaps already.
    await first.node.exec(['ip', 'address', 'flush', 'dev', 'eth0', 'to', `${lab.endpoint}/32`]);
    await until('the joiner takes the address', () => joiner.holdsAddress(lab.endpoint), 60_000, 250);
    const marked = () => lab.kubectl('get', 'nodes', '--selector=node-role.kubernetes.io/control-plane', '-o', 'name');
    assert.equal(await until('the endpoint answers again', marked), 'node/cp-1\nnode/cp-2');
  },
);

/** A machine with the other files of a vSphere control plane. */
async function addControlPlane(lab: Lab, role: NodeOptions['role'], name: string) {
  const { cert, key } = await lab.issue({ subject: `/CN=${name}`, issuer: lab.pki.ca, altNames: `DNS:${name}` });
  const node = await lab.addNode({
    role,
    name,
    files(files) {
      for (const file of files) if (file.path.endsWith('audit-policy.yaml')) file.content = AUDIT_POLICY;
      files.push({ path: '/var/lib/kubeadm/pki/kubelet-serving.crt', content: cert });
      files.push({ path: '/var/lib/kubeadm/pki/kubelet-serving.key', content: key, permissions: '0600' });
    },
  });
  return { node, serving: new X509Certificate(cert) };
}
