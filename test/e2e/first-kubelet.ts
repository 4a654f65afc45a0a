import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { assertJoined, diagnosed, kubeletCertificate, scenario, unblock, until } from '../lab/index.ts';

export default scenario(
  {
    about: "the first kubelet starts with kubeadm's certificate, and can replace it",
    labOptions: { standInHost: true },
  },
  async (lab) => {
    const requests = () => lab.kubectl('get', 'csr', '--output=name');
    const node = await lab.addNode({ role: 'init', settings: { 'phase-attempts': 1 } });
    const release = await node.faults.hold('kube-scheduler');
    await node.start();
    await until('it waits for its controllers', () => node.step('wait-control-plane')?.state === 'running');
    node.faults.settingsApi('ignore');
    await release();
    await diagnosed(node, 'settings-not-rendered');
    await unblock(lab, node, () => node.faults.settingsApi('normal'));
    await assertJoined(lab, node);
    const given = kubeletCertificate(node);
    assert.deepEqual([given.name, given.days], ['system:node:cp-1', 365]);
    assert.equal(await requests(), '');

    // Left without it, the kubelet must still be able to get and store another.
    rmSync(given.file);
    await node.exec(['systemctl', 'restart', 'kubelet']);
    assert.notEqual(await requests(), '');
    assert.notEqual(kubeletCertificate(node).file, given.file);
  },
);
