import { expect, test } from 'vitest';
import { managedMachines } from '../../../../src/workstation/fleet/nodes/machines.ts';
import { readInventories } from '../../../../src/workstation/reach/cluster-api.ts';
import { minutesAgo, node } from '../fixtures.ts';

const reached = (type, age) => ({ type, status: 'True', lastTransitionTime: minutesAgo(age) });
const object = ({ metadata, spec, status } = {}) => ({
  metadata: {
    name: 'prod',
    namespace: 'a',
    creationTimestamp: minutesAgo(8),
    labels: {},
    annotations: {},
    ...metadata,
  },
  spec: { clusterName: 'prod', ...spec },
  status: { conditions: [], ...status },
});

function waiting({ machine, check, selector, cluster, nodes } = {}) {
  const conditions = [reached('InfrastructureReady', 99), reached('ControlPlaneInitialized', 99)];
  const healthCheck = object({ spec: { selector: { matchLabels: {}, matchExpressions: [], ...selector }, ...check } });
  const inventory = {
    cluster: object({ status: { conditions }, ...cluster }),
    machines: [object(machine)],
    checks: [healthCheck],
  };
  return managedMachines(inventory, nodes).flatMap(({ outlook }) => outlook ?? []);
}

test.each([
  ['is not among the Nodes', [], true],
  ['is among them', [node('cp-1')], false],
  ['could not be looked for', undefined, false],
])('whether a Machine has lost its Node, if that %s', (_, nodes, hasLostNode) => {
  const inventory = { cluster: object(), machines: [object({ status: { nodeRef: { name: 'cp-1' } } })], checks: [] };
  expect(managedMachines(inventory, nodes)).toMatchObject([{ hasLostNode }]);
});

test.each([
  ['by default', {}, -2],
  ['in v1beta1', { check: { nodeStartupTimeout: '20m0s' } }, -12],
  ['in v1beta2', { check: { checks: { nodeStartupTimeoutSeconds: 300 } } }, 3],
  ['from when the machine was ready', { machine: { status: { conditions: [reached('InfrastructureReady', 1)] } } }, -9],
  ['by an expression', { selector: { matchExpressions: [{ key: 'x', operator: 'NotIn', values: ['y'] }] } }, -2],
])('the deadline %s', (_, options, age) => {
  expect(waiting(options)[0].healthCheck.deadline).toBe(minutesAgo(age));
});

test.each([
  [{ check: { nodeStartupTimeout: '0s' } }, /startup timeout/],
  [{ selector: { matchLabels: { pool: 'other' } } }, /selects it/],
  [{ cluster: { spec: { paused: true } } }, /paused/],
  [{ cluster: { status: { conditions: [reached('InfrastructureReady', 9)] } } }, /not initialised/],
  [{ machine: { metadata: { annotations: { 'cluster.x-k8s.io/skip-remediation': '' } } } }, /annotation/],
])('there is no deadline for %j', (options, reason) => {
  expect(waiting(options)[0].healthCheck.none).toMatch(reason);
});

test.each([
  { status: { nodeRef: { name: 'n' } } },
  { metadata: { labels: { 'cluster.x-k8s.io/etcd-cluster': 'e' } }, status: { phase: 'Running' } },
])('%j is not listed', (machine) => {
  expect(waiting({ machine })).toEqual([]);
});

const registered = { status: { nodeRef: { name: 'n' } } };
const notReady = [node('n', { conditions: [{ type: 'Ready', status: 'False', lastTransitionTime: minutesAgo(2) }] })];
const rule = { type: 'Ready', status: 'False' };

test.each([
  ['is not Ready, in v1beta1', notReady, { unhealthyConditions: [{ ...rule, timeout: '5m0s' }] }, -3],
  [
    'is not Ready, in v1beta2',
    notReady,
    { checks: { unhealthyNodeConditions: [{ ...rule, timeoutSeconds: 300 }] } },
    -3,
  ],
  ['has been deleted', [], {}, 8],
])('the deadline of a Machine whose Node %s', (_, nodes, check, age) => {
  expect(waiting({ machine: registered, nodes, check })[0].healthCheck.deadline).toBe(minutesAgo(age));
});

test('a replacement says which in a row it is', () => {
  const annotations = { 'controlplane.cluster.x-k8s.io/remediation-for': '{"machine":"old","retryCount":2}' };
  expect(waiting({ machine: { metadata: { annotations } } })[0].replaces).toEqual({ machine: 'old', retryCount: 2 });
});

test("a cluster's inventory has neither another cluster's Machines, nor those of its namesake", async () => {
  const items = [{}, { metadata: { namespace: 'b' } }, { spec: { clusterName: 'other' } }].map(object);
  const send = async (path) => {
    const body = { versions: [{ version: 'v1beta2' }], items: path.includes('/machines?') ? items : [] };
    return { status: 200, body: JSON.stringify(body) };
  };
  const inventoryOf = await readInventories({ send });
  expect(inventoryOf(object()).machines).toMatchObject([object()]);
});
