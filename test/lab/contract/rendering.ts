import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { busyApplier } from '../../../src/bottlerocket/appliers.ts';
import type { LabNode } from '../node.ts';
import { CONTAINER } from '../stand-ins/render-host-container.ts';
import { IDLE } from '../stock.ts';
import { until } from '../until.ts';
import { apply, base64, type Clauses, get } from './clause.ts';

const CA_FILE = '/etc/kubernetes/pki/ca.crt';

const read = (node: LabNode, path: string) => readFileSync(node.path(`/etc/kubernetes/${path}`), 'utf8');
const hasPod = (node: LabNode, key: string) => existsSync(node.path(`/etc/kubernetes/static-pods/${key}`));
const applyPods = (node: LabNode, pods: object) => apply(node, { kubernetes: { 'static-pods': pods } });

async function kubeletCommand(node: LabNode): Promise<string> {
  const { stdout: pid } = await node.exec(['systemctl', 'show', '--value', '--property=MainPID', 'kubelet']);
  return node.inside.text(`/proc/${pid}/cmdline`)?.replaceAll('\0', ' ') ?? '';
}

function assertHas(actual: Record<string, unknown>, expected: Record<string, unknown>): void {
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, actual[key]])), expected);
}

export const renderingClauses: Clauses = {
  async 'a standalone kubelet has no cluster and no cloud provider'(node) {
    const config = parse(read(node, 'kubelet/config'));
    assertHas(config, { address: '127.0.0.1', authorization: { mode: 'AlwaysAllow' }, clusterDNS: undefined });
    assertHas(config, { staticPodPath: '/etc/kubernetes/static-pods/', serializeImagePulls: false, maxPods: 110 });
    assertHas(config, { serverTLSBootstrap: false, tlsCertFile: undefined, readOnlyPort: 0 });
    assert.equal(parse(read(node, 'kubelet/kubeconfig')).clusters[0].cluster, null);
    assert.equal(read(node, 'pki/ca.crt'), '');
    assert.doesNotMatch(await kubeletCommand(node), /kubeconfig|external/);
  },

  async 'a manifest is rendered byte for byte, stays stored when disabled, and restarts nothing'(node) {
    const [starts, pid] = [node.kubeletStarts(), node.entrypointPid()];
    const manifest = '# not a pod: <&"é\r\n\n';
    await applyPods(node, { one: { manifest: base64(manifest), enabled: true } });
    await node.settled();
    assert.deepEqual([read(node, 'static-pods/one'), read(node, 'manifests/one')], [manifest, manifest]);
    await applyPods(node, { one: { enabled: false } });
    await node.settled();
    assert.equal(hasPod(node, 'one'), false);
    const { settings } = await get(node, 'settings.kubernetes.static-pods');
    assert.deepEqual(settings.kubernetes['static-pods'], { one: { manifest: base64(manifest), enabled: false } });
    assert.deepEqual([node.kubeletStarts(), node.entrypointPid(), node.renderErrors], [starts, pid, []]);
  },

  async "an applier's error reaches only the journal of apiserver, and other pods are still rendered"(node) {
    await applyPods(node, { half: { manifest: base64('a') }, whole: { manifest: base64('b'), enabled: true } });
    const error = /Restart command failed - '\/usr\/bin\/static-pods': .*'half' missing field 'enabled'/s;
    await until('the journal has the error', async () => error.test(await node.journal('apiserver')), 20_000);
    assert.deepEqual([hasPod(node, 'half'), hasPod(node, 'whole')], [false, true]);
    await applyPods(node, { half: { enabled: false } });
    await node.settled();
  },

  async "each write of a kubelet's setting restarts it once, even if the value is the same"(node) {
    const starts = node.kubeletStarts();
    await node.apiclient(['set', 'kubernetes.standalone-mode=true']);
    assert.equal(node.appliers(), 1, 'the applier runs by the time that apiclient returns');
    await node.settled();
    assert.equal(node.kubeletStarts(), starts + 1);
  },

  async 'the documented commands move the container to another image, and show where it is'(node, lab) {
    const key = `host-containers.${CONTAINER}`;
    const source = await lab.imageSource({ entrypoint: IDLE });
    await node.apiclient(['set', `${key}.enabled=false`, `${key}.source=r.test:5000/a@sha256:ab`]);
    await node.settled();
    await node.apiclient(['set', `${key}.source=${source}`, `${key}.enabled=true`, `${key}.superpowered=true`]);
    await node.settled();
    const { settings } = await get(node, `settings.${key}.source`, `settings.${key}.enabled`);
    assert.deepEqual(settings, { 'host-containers': { [CONTAINER]: { source, enabled: true } } });
    await until('the container runs', () => node.entrypointPid());
  },

  async 'a write to the container restarts it, and disabling it keeps its folder'(node) {
    await node.enable();
    await node.settled();
    await node.disable();
    await node.settled();
    assert.ok(existsSync(node.persistent('user-data')));
  },

  async 'settings outlast a reboot as far as they were synced, and are rendered again'(node) {
    await node.apiclient(['set', 'motd=synced']);
    await node.exec(['sync', '--file-system', '/var/lib/bottlerocket']);
    await node.apiclient(['set', 'motd=unsynced']);
    await node.powerOff();
    await node.faults.dropUnsyncedSettings();
    await node.powerOn();
    assert.deepEqual([(await get(node, 'settings.motd')).settings.motd, hasPod(node, 'whole')], ['synced', true]);
  },

  async 'out of standalone mode, the kubelet gets the cluster, and the applier waits for it'(node, lab) {
    const server = `https://${lab.endpoint}:6443`;
    const serving = lab.pki.kubelet;
    await apply(node, {
      kubernetes: {
        'api-server': server,
        'bootstrap-token': node.token,
        'cluster-certificate': base64(lab.pki.ca.cert),
        'cluster-dns-ip': ['10.96.0.10', 'FD00:0::A'],
        'hostname-override': 'other-name',
        'node-labels': { 'a.b/c': 'd' },
        'node-taints': { one: ':NoSchedule' },
        'server-certificate': base64(serving.cert),
        'server-key': base64(serving.key),
        'standalone-mode': false,
      },
    });
    const command = await until(
      'the kubelet restarts',
      async () => /.*--kubeconfig.*/.exec(await kubeletCommand(node))?.[0],
    );
    for (const words of [
      '--cloud-provider external',
      '--bootstrap-kubeconfig /etc/kubernetes/kubelet/bootstrap-kubeconfig',
      '--hostname-override other-name',
      `--node-ip ${node.address}`,
      '--node-labels a.b/c=d',
      '--register-with-taints one=:NoSchedule',
    ]) {
      assert.ok(command.includes(`${words} `), `${words} is not in: ${command}`);
    }
    // No cluster answers, so the kubelet never reports that it has started.
    assert.deepEqual([node.appliers(), busyApplier(node.inside)], [1, undefined]);

    const config = parse(read(node, 'kubelet/config'));
    assertHas(config, { address: '0.0.0.0', clusterDNS: ['10.96.0.10', 'fd00::a'], serverTLSBootstrap: undefined });
    assert.deepEqual([config.authorization.mode, config.authentication.x509], ['Webhook', { clientCAFile: CA_FILE }]);
    const files = [CA_FILE, config.tlsCertFile, config.tlsPrivateKeyFile];
    const texts = files.map((path) => readFileSync(node.path(path), 'utf8').trim());
    assert.ok(texts.join() === [lab.pki.ca.cert, serving.cert, serving.key].map((pem) => pem.trim()).join());
    const { clusters, users } = parse(read(node, 'kubelet/bootstrap-kubeconfig'));
    assert.deepEqual(clusters[0].cluster, { 'certificate-authority': CA_FILE, server });
    assert.deepEqual(users[0].user, { token: node.token });
    assert.deepEqual((await get(node, 'settings.kubernetes.node-taints', 'settings.kubernetes.api-server')).settings, {
      kubernetes: { 'api-server': server, 'node-taints': { one: [':NoSchedule'] } },
    });
  },
};
