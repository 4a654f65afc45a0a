import assert from 'node:assert/strict';
import { newToken } from '../lab/cluster/cluster-api.ts';
import { commandClauses } from '../lab/contract/commands.ts';
import { renderingClauses } from '../lab/contract/rendering.ts';
import { scenario, until } from '../lab/index.ts';
import { IDLE } from '../lab/stock.ts';

const about = "the settings API behaves as Bottlerocket's, be it the stand-in or the programs in $BOTTLEROCKET";

export default scenario({ about, core: true }, async (lab) => {
  const node = await lab.addNode({ role: 'worker', entrypoint: IDLE, token: newToken() });
  await node.start();
  await until('the idle container runs', () => node.apiclient(['exec', 'kubeadm-bootstrap', 'ls']));

  const broken: string[] = [];
  for (const [clause, check] of Object.entries({ ...commandClauses, ...renderingClauses })) {
    await check(node, lab).then(
      () => lab.log(`holds: ${clause}`),
      (error: Error) => broken.push(`${clause}: ${error.message}`),
    );
  }
  assert.ok(broken.length === 0, broken.join('\n\n'));
});
