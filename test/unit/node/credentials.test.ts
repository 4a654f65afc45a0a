import { expect, test } from 'vitest';
import { persistentPaths } from '../../../src/bottlerocket/paths.ts';
import { clusterApi, joinToken, requireApi } from '../../../src/node/credentials/api.ts';
import { saveNewToken } from '../../../src/node/credentials/new-token.ts';
import { lookUpNode } from '../../../src/node/identity/own-node.ts';
import { readNodeUserData, readSettings } from '../../../src/node/input.ts';
import { token } from '../fakes/api-server.ts';
import { ca } from '../fakes/credentials.ts';
import { FakeNode } from '../fakes/node.ts';
import { userData } from '../fakes/user-data.ts';

test('a node uses the strongest credentials that it has', async () => {
  const node = new FakeNode(userData.controlPlane());
  expect(await clusterApi(node.context)).toMatchObject({ token, tls: { ca: ca.cert } });
  node.joinKubelet().hostSettings['api-server'] = 'cluster:6443';
  expect(await clusterApi(node.context)).toMatchObject({ server: 'https://cluster:6443' });
  expect(await clusterApi(node.context)).not.toHaveProperty('token');
  expect(await clusterApi(node.prepare().context)).toMatchObject({ server: 'https://10.0.0.10:6443' });
  await expect(requireApi(new FakeNode().context)).rejects.toThrow('no credentials');
});

test("a discovery file's CA is used without asking the cluster", async () => {
  const node = new FakeNode(userData.worker({ discovery: undefined, discoveryCa: 'given' }));
  node.api.trouble = 'down';
  expect((await clusterApi(node.context)).tls.ca).toBe('given');
});

test('a new token lasts until the user-data changes, and a torn one is ignored', () => {
  const node = new FakeNode(userData.worker());
  const current = () => joinToken(node.context, node.userData.config);
  saveNewToken(node.files, node.system.disk, 'newnew.0123456789abcdef');
  expect(current()).toBe('newnew.0123456789abcdef');
  node.write(persistentPaths.userData, 'other');
  expect(current()).toBe(token);
  node.write(persistentPaths.token, '{"to');
  expect(current()).toBe(token);
});

test.each([
  [{ machineID: 'OURS' }, true, true],
  [{ machineID: 'before-reboot', systemUUID: 'OUR-UUID' }, true, true],
  [{ machineID: 'before-reboot', systemUUID: 'our-uuid' }, false, false],
  [{ machineID: 'other' }, true, false],
])('a Node with %j, where our kubelet has a certificate: %s, is ours: %s', async (identity, hasJoined, isOurs) => {
  const node = new FakeNode(userData.worker()).write('/sys/class/dmi/id/product_uuid', 'our-uuid\n');
  if (hasJoined) node.joinKubelet();
  node.api.register(identity);
  const { node: found, conflict } = await lookUpNode(node.context);
  expect([found !== undefined, conflict?.id]).toEqual([isOurs, isOurs ? undefined : 'duplicate-name']);
});

test('input that cannot be read is reported, and stops nothing else', () => {
  const node = new FakeNode().write(`${persistentPaths.userData}/file`, '').write(`${persistentPaths.config}/file`, '');
  expect(readNodeUserData(node.readers).problems).toMatchObject([{ id: 'user-data-unreadable' }]);
  expect(readSettings(node.readers, { linger: '1s' })).toMatchObject({
    settings: { linger: 1000 },
    problems: [{ id: 'settings-file-unreadable' }],
  });
});
