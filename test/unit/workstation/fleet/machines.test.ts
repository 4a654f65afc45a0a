import { expect, test } from 'vitest';
import { waitingMachines } from '../../../../src/workstation/fleet/nodes/machines.ts';
import { readInventories } from '../../../../src/workstation/reach/cluster-api.ts';
import { minutesAgo } from '../fixtures.ts';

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

function waiting({ machine, check, selector, cluster } = {}) {
  const conditions = [reached('InfrastructureReady', 99), reached('ControlPlaneInitialized', 99)];
  const healthCheck = object({ spec: { selector: { matchLabels: {}, matchExpressions: [], ...selector }, ...check } });
  return waitingMachines({
    cluster: object({ status: { conditions }, ...cluster }),
    machines: [object(machine)],
    checks: [healthCheck],
  });
}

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

test("a cluster's inventory has neither another cluster's Machines, nor those of its namesake", async () => {
  const items = [{}, { metadata: { namespace: 'b' } }, { spec: { clusterName: 'other' } }].map(object);
  const send = async (path) => {
    const body = { versions: [{ version: 'v1beta2' }], items: path.endsWith('/machines') ? items : [] };
    return { status: 200, body: JSON.stringify(body) };
  };
  const inventoryOf = await readInventories({ send });
  expect(inventoryOf(object()).machines).toMatchObject([object()]);
});
