import assert from 'node:assert/strict';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { PAUSE_IMAGE } from '../lab/cluster/kubeadm-config.ts';
import { type Lab, type LabNode, scenario, secretsIn, until } from '../lab/index.ts';
import { conditionOf, eventsOf, supportBundle } from '../lab/reports.ts';
import { needlesFor } from '../lab/secrets.ts';

const about = "pods' secrets, which kubelet 1.33 logs, reach no support bundle, status, log, console or Event";

const MISSING_IMAGE = 'registry.lab.test/missing/agent:1';

const CONFIG = '/var/lib/kubeadm/vault';
/** A secret that nothing could recognise. Only `status` and `doctor` may show it. */
const UNKNOWN = 'zqunknownqz';

const secrets = new Map<string, string>();

/** Plain lower-case letters, which no pattern could tell from a word. */
function secret(name: string): string {
  const value = `zq${name.replace(/\W/g, '')}qz`;
  secrets.set(name, value);
  return value;
}

const leaksIn = (text: string): string[] => secretsIn(text, needlesFor([], [...secrets])).sort();

function pod(name: string, container: object, spec: object = {}) {
  const metadata = { name, namespace: 'kube-system', annotations: { note: secret(`${name} annotation`) } };
  const containers = [{ name, image: PAUSE_IMAGE, ...container }];
  return { apiVersion: 'v1', kind: 'Pod', metadata, spec: { hostNetwork: true, containers, ...spec } };
}

/** When the pull fails, the kubelet logs all of this. */
function unpullable(owner: string, lineBreak: string): object {
  const httpHeaders = [{ name: 'X-Auth', value: secret(`${owner} header`) }];
  return {
    image: MISSING_IMAGE,
    command: ['sh', '-c', `echo }${lineBreak}Error: ${secret(`${owner} script`)}`],
    args: [`--anything=${secret(`${owner} flag`)}`, '--password', secret(`${owner} value`)],
    env: [
      { name: 'APIKEY', value: secret(`${owner} variable`) },
      { name: 'DB', value: `postgres://me:${secret(`${owner} url`)}@db/shop` },
    ],
    livenessProbe: { httpGet: { host: '127.0.0.1', port: 9, httpHeaders } },
  };
}

const crashing = pod(
  'vault',
  {
    command: ['sh', '-c', 'cat /vault/*; echo "fatal: login refused with $WORD"; exit 1'],
    env: [{ name: 'WORD', value: secret('logged variable') }],
    volumeMounts: [{ name: 'config', mountPath: '/vault' }],
    livenessProbe: { httpGet: { host: '127.0.0.1', port: 9, path: `/health?token=${secret('query')}` } },
  },
  { volumes: [{ name: 'config', hostPath: { path: CONFIG } }] },
);

/** The node knows the first from its user-data, and the second from its settings. The third shows only by its name. */
const printed = {
  delivered: `password = "${secret('delivered')}"\nsent ${secret('delivered')}\n`,
  unknown: `${secret('registry')} token: ${secret('named')} ${UNKNOWN}\n`,
};

export default scenario({ about, kube: '1.33' }, async (lab) => {
  await lab.init();
  const path = '/etc/kubernetes/manifests/vault.yaml';
  const added = [
    { path, content: stringify(crashing) },
    { path: `${CONFIG}/delivered`, content: printed.delivered },
  ];
  const credentials = [{ registry: 'other.lab.test', username: 'ops', password: secret('registry') }];
  const bottlerocket = { 'container-registry': { credentials } };
  const node = await lab.addNode({ files: (files) => files.push(...added), bottlerocket });
  mkdirSync(node.path(CONFIG), { recursive: true });
  writeFileSync(node.path(`${CONFIG}/unknown`), printed.unknown);
  await node.start();
  await until('the crash is explained', () => node.state()?.diagnosis?.excerpt?.includes('login refused'), 180_000);
  await startWorkloads(lab, node);
  await assertToldWithoutSecrets(lab, node, /vault keeps exiting/);
  await assertWordsStayOnNode(lab, node);

  // A run explains the first unhealthy pod in the order of their names.
  const httpGet = { host: '127.0.0.1', port: 9, path: `/health?token=${secret('probe query')}` };
  await addStaticPod(node, 'sealed', { readinessProbe: { httpGet } });
  await assertToldWithoutSecrets(lab, node, /sealed is not healthy: http:..127\.0\.0\.1:9.health: /);

  await addStaticPod(node, 'agent', unpullable('static', '\n'));
  await node.bootstrapctl(['retry', '--set', 'image-pull-timeout=3m'], { reject: true });
  await until('the pull is explained', () => node.state()?.diagnosis?.seen.includes(MISSING_IMAGE), 180_000);
  await assertToldWithoutSecrets(lab, node, /missing\/agent:1/);

  const logged = leaksIn(await node.journal('kubelet'));
  const inSpecs = [...secrets.keys()].filter((name) => /^(?:static|line|block) (?!annotation)/.test(name));
  for (const name of [...inSpecs, 'probe command']) assert.ok(logged.includes(name), `the kubelet logs the ${name}`);

  const bundle = await supportBundle(node);
  for (const [name, text] of Object.entries(bundle)) assert.deepEqual([name, leaksIn(text)], [name, []]);
  assertUseful(bundle);
});

/** The kubelet gets the pod at once, and the next run finds it among kubeadm's manifests. */
async function addStaticPod(node: LabNode, name: string, container: object): Promise<void> {
  const manifest = stringify(pod(name, container));
  writeFileSync(node.path(`/var/lib/kubeadm/manifests/${name}.yaml`), manifest);
  const key = `kubernetes.static-pods.${name}`;
  await node.apiclient(['set', `${key}.manifest=${btoa(manifest)}`, `${key}.enabled=true`]);
  await until('the host renders it', () => existsSync(node.path(`/etc/kubernetes/static-pods/${name}`)));
}

async function startWorkloads(lab: Lab, node: LabNode): Promise<void> {
  const onNode = { nodeName: node.name, automountServiceAccountToken: false };
  const readinessProbe = { periodSeconds: 2, exec: { command: [`/bin/${secret('probe command')}`] } };
  const workloads = [
    pod('workload-line', unpullable('line', ';'), onNode),
    pod('workload-block', unpullable('block', '\n'), onNode),
    pod('workload-probe', { readinessProbe }, onNode),
  ];
  for (const workload of workloads) {
    await until('the pod is accepted', () => lab.api('POST', '/api/v1/namespaces/kube-system/pods', workload));
  }
}

/** Lets the run fail at once, so that the cause also reaches the console, an Event and the condition. */
async function assertToldWithoutSecrets(lab: Lab, node: LabNode, cause: RegExp): Promise<void> {
  const impatient = ['wait-control-plane-timeout=8s', 'wait-control-plane-attempts=1', 'image-pull-timeout=12s'];
  await node.bootstrapctl(['retry', ...impatient.flatMap((setting) => ['--set', setting])], { reject: true });
  const inCluster = await until('the cluster is told', async () => {
    const told = [await conditionOf(lab, node), await eventsOf(lab, node)].map((report) => JSON.stringify(report));
    return told.every((text) => cause.test(text)) && told;
  });
  const outputs = [node.console(), ...inCluster];
  for (const args of [['status', '--json'], ['logs'], ['doctor', '--json', '--timeout', '60s']]) {
    outputs.push((await node.bootstrapctl(args)).stdout);
  }
  for (const output of outputs) {
    assert.match(output, cause);
    assert.deepEqual(leaksIn(output), []);
  }
}

async function assertWordsStayOnNode(lab: Lab, node: LabNode): Promise<void> {
  for (const args of [['status'], ['doctor', '--timeout', '60s']]) {
    const { stdout } = await node.bootstrapctl(args);
    assert.match(stdout, new RegExp(`\\| sent \\[redacted\\]\\n +\\| .*${UNKNOWN}`));
  }
  const object = await lab.api('GET', `/api/v1/nodes/${node.name}`);
  const logs = (await node.bootstrapctl(['logs'])).stdout;
  for (const report of [object, await eventsOf(lab, node), node.console(), logs, await supportBundle(node)]) {
    const text = JSON.stringify(report);
    assert.match(text, /vault keeps exiting/);
    assert.doesNotMatch(text, new RegExp(`${UNKNOWN}|login refused`));
    assert.deepEqual(leaksIn(text), []);
  }
}

function assertUseful(bundle: Record<string, string>): void {
  const { 'kubelet.log': kubelet = '', 'static-pods/agent.yaml': agent = '' } = bundle;
  assert.match(kubelet, /Successfully registered node/);
  assert.match(kubelet, /&Container\{Name:agent,Image:\S+,\[redacted\]\} start failed in pod .*ErrImagePull/);
  assert.doesNotMatch(kubelet, /workload-/);
  assert.match(agent, /--anything=\[redacted\].*name: APIKEY/s);
  for (const name of ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-vip']) {
    assert.doesNotMatch(bundle[`static-pods/${name}.yaml`] ?? '', /^$|redacted/);
  }
  const etcdLog = Object.entries(bundle).find(([name]) => /^pod-logs\/\d+-etcd-/.test(name))?.[1];
  // On a busy machine, etcd's complaints push its start out of the part that the bundle keeps.
  assert.match(etcdLog ?? '', /ready to serve client requests|apply request took too long/);
}
