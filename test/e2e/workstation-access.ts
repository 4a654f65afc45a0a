import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import type { NodesReport } from '../../src/workstation/fleet/nodes/report.ts';
import type { PreflightReport } from '../../src/workstation/fleet/preflight/report.ts';
import { type Lab, scenario, until } from '../lab/index.ts';
import { hostPort } from '../lab/machine/network.ts';
import { kubeconfig } from '../lab/site.ts';
import { addDeadWebhook } from '../lab/workstation/cluster-faults.ts';
import { Operator } from '../lab/workstation/operator.ts';

const about = 'the workstation commands with contexts, credential plugins and a watch, through the real kubectl';

type Answer = Partial<NodesReport> & { problem?: { id: string; seen: string } };

const FILE = '--kubeconfig=several';
const EXEC_API = 'client.authentication.k8s.io/v1';

export default scenario({ about }, async (lab) => {
  const first = await lab.init();
  const operator = await Operator.open(lab, ['view', 'etcd', 'preflight']);
  writeKubeconfig(lab, operator);
  const nodes = (...flags: string[]) => operator.json<Answer>('nodes', FILE, ...flags);

  assert.equal((await nodes()).problem?.id, 'cluster-unreachable', 'the current context is used');
  assert.match((await nodes('--context=plugn')).problem?.seen ?? '', /no context "plugn"\. Did you mean plugin/);
  const { exitCode, nodes: rows } = await nodes('--context=plugin', '--timeout=30s');
  assert.deepEqual([exitCode, rows?.map(({ name }) => name)], [0, [first.name]]);

  assert.match((await nodes('--context=hanging')).problem?.seen ?? '', /plugin sh may be waiting for a login/);
  const pluginPid = readFileSync(operator.path('plugin-pid'), 'utf8').trim();
  const commandLine = await lab.site.sandbox.run(['cat', `/proc/${pluginPid}/cmdline`], { reject: false });
  assert.equal(commandLine.stdout, '', 'the plugin ended with the command');

  await watchShowsAChange(lab, operator, first.name);
  await webhookOnUpdates(lab, operator);
});

/** The current context leads nowhere. The others get the administrator's certificate from a plugin, or wait for it. */
function writeKubeconfig(lab: Lab, operator: Operator): void {
  const { cert, key } = lab.pki.admin;
  const status = { clientCertificateData: cert, clientKeyData: key };
  writeFileSync(operator.path('credential'), JSON.stringify({ apiVersion: EXEC_API, kind: 'ExecCredential', status }));
  const plugin = (script: string) => ({
    exec: { apiVersion: EXEC_API, command: 'sh', args: ['-c', script], interactiveMode: 'Never' },
  });
  const config = JSON.parse(kubeconfig(hostPort(lab.endpoint, 6443), lab.pki));
  config.clusters.push({ name: 'down', cluster: { server: `https://${hostPort(lab.endpoint, 1)}` } });
  config.users.push(
    { name: 'plugin', user: plugin('cat credential') },
    { name: 'hanging', user: plugin('echo $$ > plugin-pid; exec sleep 600') },
  );
  config.contexts.push(
    { name: 'down', context: { cluster: 'down', user: 'lab' } },
    ...['plugin', 'hanging'].map((user) => ({ name: user, context: { cluster: 'lab', user } })),
  );
  writeFileSync(operator.path('several'), JSON.stringify({ ...config, 'current-context': 'down' }));
}

/** The watch ends by itself, since its reader leaves at the first change and a second one follows. */
async function watchShowsAChange(lab: Lab, operator: Operator, name: string): Promise<void> {
  const watching = operator.pipe(['nodes', '--watch', '--timeout=30s'], "sed --unbuffered '/cordoned/q' > watched");
  const shown = () => readFileSync(operator.path('watched'), 'utf8');
  await until('the watch shows the node', () => shown().includes(name));
  await lab.kubectl('cordon', name);
  await until('the watch shows the cordon', () => shown().includes('cordoned'));
  await lab.kubectl('uncordon', name);
  assert.equal((await watching).exitCode, 141);
}

async function webhookOnUpdates(lab: Lab, operator: Operator): Promise<void> {
  await addDeadWebhook(lab, 'Fail', 'UPDATE');
  const admission = async (...flags: string[]) => {
    const { checks } = await operator.json<PreflightReport>('preflight', '--timeout=30s', ...flags);
    return checks.find(({ name }) => name === 'admission');
  };
  await until(
    'the webhook is named',
    async () => (await admission(FILE, '--context=lab'))?.diagnosis?.id === 'webhook-down',
  );
  const withFewRights = await admission();
  assert.deepEqual([withFewRights?.result, withFewRights?.evidence.includes('gate')], ['skipped', true]);
}
