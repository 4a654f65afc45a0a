import assert from 'node:assert/strict';
import { join } from 'node:path';
import { execa } from 'execa';
import { NODE_HOME, nodeRuntime } from '../../scripts/image/node-runtime.ts';
import { inTemporaryFolder } from '../../scripts/image/tools.ts';
import { assertJoined, joinScenario, until } from '../lab/index.ts';
import { IDLE } from '../lab/stock.ts';
import { commitProject } from '../package/checks.ts';

const about = 'the npm package, installed from a tarball and from a git URL, joins a node';

export default joinScenario({ about }, (lab, _, first) =>
  inTemporaryFolder(async (work) => {
    const clone = join(work, 'clone');
    await commitProject(clone);
    const { stdout: tarball } = await execa('npm', ['pack', '--silent', '--pack-destination', work], { cwd: clone });

    for (const source of [join(work, tarball), `git+file://${clone}`]) {
      // This image has neither the program nor Node.
      const node = await (await lab.addNode({ entrypoint: IDLE })).start();
      await inTemporaryFolder(async (prefix) => {
        await execa('npm', ['install', '--prefer-offline', '--global', '--prefix', prefix, source], { cwd: work });
        await execa('cp', ['-a', prefix, node.path('/opt/npm')]);
      });
      await execa('cp', ['-aL', await nodeRuntime(), node.path('/opt/node')]);
      await until('the container runs', () => node.entrypointPid());

      const opt = '/.bottlerocket/rootfs/opt';
      const script = `mkdir /opt/bootstrapctl; ln -s ${opt}/node ${NODE_HOME}
        export PATH=${NODE_HOME}/bin:${opt}/npm/bin:$PATH; exec bootstrapctl run`;
      const { stdout } = await node.apiclient(['exec', 'kubeadm-bootstrap', 'bash', '-c', script], { reject: false });
      assert.match(stdout, /This node is bootstrapped/);
      await assertJoined(lab, first, node);
      await lab.retire(node);
    }
  }),
);
