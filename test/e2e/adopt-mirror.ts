import assert from 'node:assert/strict';
import { join } from 'node:path';
import { inTemporaryFolder } from '../../scripts/image/tools.ts';
import { assertNode, pulling, scenario } from '../lab/index.ts';
import { folderLayer } from '../lab/registry/layers.ts';
import { STOCK_CONFIG, stockName, Workstation } from '../lab/registry/workstation.ts';

const about = 'a node that asks for the stock image gets ours from the mirror and joins, and --undo restores stock';
const login = { username: 'mirror', password: 'a-password-of-the-mirror' };

/** No registry has this name, as in a closed network. */
const ORIGIN = 'origin.lab.test';

export default scenario({ about }, (lab) =>
  inTemporaryFolder(async (folder) => {
    const minor = `1.${lab.release.minor}`;
    const uri = stockName(ORIGIN, minor);
    const mirror = await lab.startRegistry({ host: 'mirror.lab.test', login });
    const base = await folderLayer(await lab.site.registry.base(lab.release));
    const mirrored = await mirror.put(uri, { layers: [base], config: STOCK_CONFIG });

    const workstation = await Workstation.open(folder, lab.site.sandbox.enter);
    await workstation.logIn(mirror.host, login);
    await workstation.writeBundles('stock.yaml', { [minor]: { uri } });
    const digestOf = (name: string) => workstation.crane(mirror.certFolder, 'digest', name);
    const adopt = async (exitCode: number, ...flags: string[]) => {
      const trust = ['--ca-file', join(mirror.certFolder, 'ca.crt')];
      const place = ['--kube', minor, '--mirror', mirror.host];
      const result = await workstation.bootstrapctl('adopt', 'stock.yaml', ...place, ...trust, ...flags);
      assert.equal(result.exitCode, exitCode, result.stderr);
      return result.stdout;
    };
    const stockDigest = await digestOf(mirrored);

    await adopt(0, '--layer', workstation.layer);
    assert.notEqual(await digestOf(mirrored), stockDigest);
    assert.equal(await digestOf(`${mirrored}-stock`), stockDigest);
    assert.match(await adopt(0, '--verify'), /serves bootstrapctl/);

    await lab.init();
    const node = await lab.addNode({ role: 'worker', ...pulling(uri) });
    await mirror.mirrorFor(node, ORIGIN);
    await (await node.start()).finished();
    await assertNode(lab, node);
    assert.equal(node.state()?.state, 'succeeded');

    await adopt(0, '--undo');
    assert.equal(await digestOf(mirrored), stockDigest);
    assert.match(await adopt(1, '--verify'), /serves the stock image/);
  }),
);
