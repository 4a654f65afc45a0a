import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { stringify } from 'yaml';
import { editClusterConfiguration } from '../lab/cluster/cluster-api.ts';
import { addArgument, PAUSE_IMAGE } from '../lab/cluster/kubeadm-config.ts';
import { assertJoined, diagnosed, joinScenario, type Lab, ROLE, until } from '../lab/index.ts';
import { serveKms } from '../lab/stand-ins/kms-plugin.ts';

const about = "the API server's /readyz needs a DaemonSet pod that selects the control-plane label";

const SOCKETS = '/var/lib/kms';
const CONFIG = '/var/lib/kubeadm/encryption-config.yaml';

const encryption = {
  apiVersion: 'apiserver.config.k8s.io/v1',
  kind: 'EncryptionConfiguration',
  resources: [
    {
      resources: ['secrets'],
      providers: [
        { kms: { apiVersion: 'v2', name: 'lab', endpoint: `unix://${SOCKETS}/plugin.sock` } },
        { identity: {} },
      ],
    },
  ],
};

/** The pod links the socket that the API server knows to the one that the lab serves. */
const pluginPod = {
  hostNetwork: true,
  nodeSelector: { [ROLE]: '' },
  tolerations: [{ key: ROLE, operator: 'Exists' }],
  volumes: [{ name: 'sockets', hostPath: { path: SOCKETS, type: 'DirectoryOrCreate' } }],
  containers: [
    {
      name: 'plugin',
      image: PAUSE_IMAGE,
      command: ['/bin/sh', '-c', `ln -sf lab.sock ${SOCKETS}/plugin.sock; exec sleep inf`],
      volumeMounts: [{ name: 'sockets', mountPath: SOCKETS }],
    },
  ],
};

export default joinScenario({ about }, async (lab, _, first) => {
  await turnEncryptionOn(lab);
  const node = await lab.addNode({ files: (files) => files.push({ path: CONFIG, content: stringify(encryption) }) });
  await node.start();

  const sockets = node.path(SOCKETS);
  await until('the pod runs', () => existsSync(sockets) && readdirSync(sockets).includes('plugin.sock'), 240_000);
  const namesTheCheck = async () =>
    /kms-providers/.test((await diagnosed(node, 'static-pod-unhealthy', 'running')).seen);
  await until('the diagnosis names the failing check', namesTheCheck);
  await assert.rejects(lab.site.clients.ready(node.address), /HTTP 500/);

  const plugin = await serveKms(`${sockets}/lab.sock`);
  await assertJoined(lab, first, node);
  await lab.site.clients.ready(node.address);
  plugin.close();
});

/** EKS Anywhere turns encryption on by an upgrade, so the first node goes without. */
async function turnEncryptionOn(lab: Lab): Promise<void> {
  const labels = { app: 'kms-plugin' };
  await lab.api('POST', '/apis/apps/v1/namespaces/kube-system/daemonsets', {
    metadata: { name: 'kms-plugin' },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pluginPod } },
  });
  await editClusterConfiguration(lab.site.clients, (config) => {
    const apiServer = config.apiServer as { extraArgs: object; extraVolumes: object[] };
    addArgument(apiServer, 'encryption-provider-config', CONFIG);
    apiServer.extraVolumes.push(
      { name: 'encryption-config', hostPath: CONFIG, mountPath: CONFIG, pathType: 'File' },
      { name: 'kms-sockets', hostPath: SOCKETS, mountPath: SOCKETS, pathType: 'DirectoryOrCreate' },
    );
  });
}
