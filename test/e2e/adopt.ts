import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'yaml';
import { inTemporaryFolder } from '../../scripts/image/tools.ts';
import { assertJoined, pulling, scenario } from '../lab/index.ts';
import { folderLayer } from '../lab/registry/layers.ts';
import { STOCK_CONFIG, stockName, Workstation } from '../lab/registry/workstation.ts';

const about = 'adopt pushes to a registry with TLS and a login, and a control plane pulls that image and joins';
const login = { username: 'platform', password: 'a-password-of-the-platform-team' };

export default scenario({ about }, (lab) =>
  inTemporaryFolder(async (folder) => {
    const minor = `1.${lab.release.minor}`;
    const origin = await lab.startRegistry({ host: 'origin.lab.test' });
    const own = await lab.startRegistry({ host: 'platform.lab.test', login });
    const base = await folderLayer(await lab.site.registry.base(lab.release));
    const uri = await origin.put(stockName(origin.host, minor), { layers: [base], config: STOCK_CONFIG });

    const workstation = await Workstation.open(folder, lab.site.sandbox.enter);
    const imageDigest = await workstation.crane(origin.certFolder, 'digest', uri);
    await workstation.writeBundles('stock.yaml', { [minor]: { uri, imageDigest } });
    const trust = ['--ca-file', join(own.certFolder, 'ca.crt')];
    const withPort = `${own.host}:443`;
    const adopt = (host = withPort) =>
      workstation.bootstrapctl(
        ...['adopt', 'stock.yaml', '--kube', minor, '--to', `${host}/platform`, ...trust],
        ...['--layer', workstation.layer, '--set', 'etcd-join-timeout=10m'],
      );

    const refused = await adopt();
    assert.deepEqual([refused.exitCode, refused.stdout], [1, '']);
    assert.match(refused.stderr, /\[adopt-registry-login]/);

    await workstation.logIn(withPort, login);
    const adopted = await adopt();
    assert.equal(adopted.exitCode, 0, adopted.stderr);
    const writes = () => own.log().match(/"(?:PUT|POST|PATCH|DELETE) /g)?.length ?? 0;
    const writesOfFirstRun = writes();
    assert.ok(writesOfFirstRun > 0, "the registry's log shows no writes");
    assert.equal((await adopt()).stdout, adopted.stdout);
    assert.equal(writes(), writesOfFirstRun, 'the second run wrote to the registry');

    await workstation.logIn(own.host, login);
    const portless = await adopt(own.host);
    assert.deepEqual([portless.exitCode, portless.stdout], [1, '']);
    assert.match(portless.stderr, /\[bundles-image-unpullable]/);

    await writeFile(join(folder, 'bundles.yaml'), adopted.bytes);
    const verified = await workstation.bootstrapctl('bundles', 'bundles.yaml', '--verify', ...trust);
    assert.equal(verified.exitCode, 0, verified.stderr);

    const first = await lab.init();
    const source = parse(adopted.stdout).spec.versionsBundles[0].bottlerocketHostContainers.kubeadmBootstrap.uri;
    const node = await lab.addNode(pulling(source));
    await own.logIn(node, login, withPort);
    await (await node.start()).finished();
    await assertJoined(lab, first, node);
    assert.deepEqual(node.state()?.overrides, [{ name: 'etcd-join-timeout', value: '10m', source: 'environment' }]);
  }),
);
