import { describe, expect, test } from 'vitest';
import { persistentPaths } from '../../../src/bottlerocket/paths.ts';
import { checkEtcdFromNode } from '../../../src/checks/node/etcd.ts';
import { pkiPath } from '../../../src/kubeadm/outputs.ts';
import { freshState } from '../../../src/node/state.ts';
import { commandOf } from '../diagnoses/command-of.ts';
import { address } from '../fakes/credentials.ts';
import { FakeNode } from '../fakes/node.ts';
import { writePair } from '../fakes/programs.ts';
import { userData } from '../fakes/user-data.ts';

async function check(node) {
  const { result, problem, evidence } = await checkEtcdFromNode(node.context);
  return [result, problem?.id, evidence, commandOf(problem)].filter(Boolean).join(' ');
}

const etcd = (changes) => (node) => Object.assign(node.etcd, changes);
const trouble = (kind, ...hosts) =>
  etcd({ troubles: Object.fromEntries(hosts.map((host) => [`10.0.0.${host}`, kind])) });

describe('on one of three voters', () => {
  test.each([
    [/^fine All 3 members/, () => {}],
    [/^problem dead-voter .*voter 1 .*margin is 0\. .*exec etcd-at-10.0.0.2 .*member remove 1$/, trouble('down', 1)],
    [
      /^problem dead-voter .*margin is -1[^-]*$/,
      (node) => Object.assign(trouble('down', 1, 2)(node), { hasQuorum: false }),
    ],
    [/^fine .* has 5 MB, of a quota of 2147 MB/, () => {}],
    [/^problem etcd-near-quota .*has 1950 MB/, etcd({ dbSize: 1.95e9 })],
    [/^fine .* 1950 MB, of a quota of 8000 MB/, etcd({ dbSize: 1.95e9, quota: 8e9 })],
    [
      /^problem etcd-no-space .*from member 2 .* compact 0(?:; [^;]* defrag [^;]*){3}; .* alarm disarm$/,
      etcd({ errors: ['memberID:2 alarm:NOSPACE '] }),
    ],
    [/^problem etcd-corrupt .*a member that is not listed/, etcd({ errors: ['alarm:NOSPACE ', 'alarm:CORRUPT '] })],
    [/^problem etcd-member-error .*reports: novel/, etcd({ errors: ['etcdserver: no leader', 'novel'] })],
    [/^could-not-tell .*voter 1 .*no answer in time/, trouble('slow', 1)],
    [/^could-not-tell etcd took the connection/, trouble('slow', 1, 2, 12)],
    [/^problem etcd-unreachable/, trouble('down', 1, 2, 12)],
    [/^problem etcd-auth-enabled/, trouble('user-auth', 1, 2, 12)],
    [/^problem etcd-no-quorum/, etcd({ hasQuorum: false, hasLeader: false })],
    [/^could-not-tell etcd has a leader/, etcd({ hasQuorum: false })],
    [
      /^problem foreign-learner .*does not answer.*member remove 7$/,
      (node) => node.etcd.add('10.0.0.7', { name: '', isLearner: true }),
    ],
    [/^problem foreign-learner .*may still be joining/, (node) => node.etcd.add('10.0.0.7', { isLearner: true })],
    [/^problem peer-unreachable/, (node) => Object.assign(node, { route: () => undefined })],
    [
      /^problem wrong-address .*reached from 10.9.9.9/,
      (node) => Object.assign(node, { route: (_, from) => !from && '10.9.9.9' }),
    ],
    [/^problem foreign-etcd-data .*belongs to cluster 7, not 63/, (node) => node.giveData(12, 7)],
    [/^problem address-changed .*That member answers\.$/, (node) => node.giveData(2)],
    [/^problem address-changed .*member remove 2$/, (node) => trouble('down', 2)(node.giveData(2))],
    [/^problem reused-address .*is connected to it\.$/, (node) => trouble('firewalled', 12)(node.giveData(50))],
    [/^problem reused-address .*member remove c$/, (node) => trouble('down', 12)(node.giveData(50))],
  ])('gives %s', async (expected, arrange) => {
    const node = new FakeNode(userData.controlPlane());
    node.etcd.add('10.0.0.2');
    arrange(node.complete());
    expect(await check(node)).toMatch(expected);
  });
});

describe('on a learner', () => {
  const silent = trouble('down', 12);
  const runs = (node) => node.startProcess('etcd', { commandLine: `etcd https://${address}:2380` });
  const unnamed = (node) => Object.assign(node.etcd.at(address), { name: '' });
  test.each([
    [/^problem learner-catching-up .*applied 40 of 100/, [etcd({ appliedByLearner: 40 })]],
    [/^problem learner-catching-up .*holds 0 MB of about 5 MB/, [silent, runs]],
    [/^problem learner-unreachable .*has started, but .* does not answer/, [silent]],
    [
      /^problem learner-unreachable .*cannot reach the voters/,
      [(node) => Object.assign(node, { route: () => undefined })],
    ],
    [/^problem learner-unstarted/, [unnamed]],
    [
      /^problem static-pod-crashing .*has not started.*bad flag/s,
      [unnamed, (node) => node.writePodLog('etcd', 2, 'bad flag\n')],
    ],
    [
      /^problem wrong-address .*leaves from another/,
      [unnamed, (node) => Object.assign(node, { route: () => '10.9.9.9' })],
    ],
  ])('gives %s', async (expected, arrangements) => {
    const node = new FakeNode(userData.controlPlane()).prepare().runMember({ isLearner: true });
    for (const arrange of arrangements) arrange(node);
    expect(await check(node)).toMatch(expected);
  });
});

test('the members are found through the last run, when the API server is down', async () => {
  const node = new FakeNode(userData.controlPlane()).prepare();
  node.api.trouble = 'down';
  expect(await check(node)).toMatch(/^problem etcd-unreachable/);
  node.write(persistentPaths.state, JSON.stringify({ ...freshState(), etcdEndpoints: ['https://10.0.0.1:2379'] }));
  expect(await check(node)).toMatch(/^fine/);
});

test("an external etcd is asked with the API server's certificate", async () => {
  const node = new FakeNode().prepare({ etcd: 'https://10.0.0.1:2379' });
  expect(await check(node)).toMatch(/^skipped/);
  writePair(node, pkiPath('client'));
  expect(await check(node)).toMatch(/^fine The only member answers/);
  trouble('down', 1)(node);
  expect(await check(node)).toMatch(/^problem etcd-unreachable/);
  expect(await check(new FakeNode(userData.worker()))).toMatch(/^skipped/);
});
