import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import {
  assertStartChangesNothing,
  assertVoters,
  initialisedByStock,
  joinedByStock,
  type Lab,
  type LabNode,
  ROLE,
  scenario,
} from '../lab/index.ts';

const about = 'a node that stock finished stays finished when an operator removes its labels, its taint or CoreDNS';

const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';

export default scenario({ about, core: true }, async (lab) => {
  const first = await initialisedByStock(lab, {
    kubeadm: (config) => Object.assign(config.nodeRegistration ?? {}, { taints: [] }),
  });
  const joined = await joinedByStock(lab);

  await lab.kubectl('label', 'nodes', first.name, joined.name, `${EXCLUDED}-`);
  await assertLeftAlone(lab, first);

  await lab.kubectl('taint', 'node', joined.name, `${ROLE}-`);
  await assertLeftAlone(lab, joined);

  await lab.kubectl('label', 'node', first.name, `${ROLE}-`);
  await assertLeftAlone(lab, first);

  await lab.kubectl('delete', 'service/kube-dns', '--namespace=kube-system');
  await assertLeftAlone(lab, first);
  await assertVoters(lab, [first, joined]);
});

/** What kubeadm's phases would put back or write again. */
async function clusterMarks(lab: Lab): Promise<object> {
  const nodes = (await lab.kubeNodes()).map(({ metadata, spec }) => ({
    labels: metadata.labels,
    isTainted: spec.taints?.some(({ key }) => key === ROLE) ?? false,
  }));
  const objects = await lab.kubectl('get', 'services,secrets', '--namespace=kube-system', '--output=name');
  return { nodes, objects };
}

async function assertLeftAlone(lab: Lab, node: LabNode): Promise<void> {
  // Without our record of an earlier verdict, the node has to be judged afresh.
  rmSync(node.persistent('state.json'), { force: true });
  const before = await clusterMarks(lab);
  await assertStartChangesNothing(lab, node);
  assert.equal(node.state()?.begunAt, undefined, `a bootstrap of ${node.name} was begun`);
  assert.deepEqual(await clusterMarks(lab), before);
}
