import { expect, test } from 'vitest';
import { publicKubeletJournal } from '../../../src/redaction/kubelet-log.ts';

const hash = '0f'.repeat(16);
const uuid = '11111111-2222-3333-4444-555555555555';
const entry = (source, text) => `E1201 10:00:00.000000     42 ${source}.go:1] ${text}`;
const spec = (script) =>
  `&Container{Name:c,Image:r/i:1,Command:[sh -c ${script}],Env:[]EnvVar{EnvVar{Value:private,},},}`;
const failure = (uid, script) => `container ${spec(script)} start failed in pod p-cp_ns(${uid}): ErrImagePull: no host`;

const forms = {
  'on one line': (uid) => `"Unhandled Error" err="${failure(uid, 'private')}" logger="UnhandledError"`,
  'in a block': (uid) =>
    `"Unhandled Error" err=<\n\t${failure(uid, 'a\n\tError: private }')}\n > logger="UnhandledError"`,
  'without keys, as before 1.31': (uid) => failure(uid, 'a\nError: private\n private'),
  'split by the journal': (uid) => `"Unhandled Error" err="${failure(uid, 'long\nerror: private')}"`,
};

test.each(Object.entries(forms))(
  "a container's spec %s keeps a static pod's cause, and nothing of a workload",
  (_, form) => {
    const shown = publicKubeletJournal(entry('kuberuntime_manager', form(hash)));
    expect(shown).toContain(
      `&Container{Name:c,Image:r/i:1,[redacted]} start failed in pod p-cp_ns(${hash}): ErrImagePull`,
    );
    expect(shown).not.toContain('private');
    expect(publicKubeletJournal(entry('kuberuntime_manager', form(uuid)))).toBe('');
  },
);

test.each(Object.entries(forms))('a spec %s shows nothing when either end is cut off', (_, form) => {
  const whole = entry('kuberuntime_manager', form(hash));
  expect(publicKubeletJournal(whole.slice(0, whole.indexOf('} start')))).not.toContain('private');
  expect(publicKubeletJournal(whole.slice(whole.lastIndexOf('private') - 2))).not.toContain('private');
});

test.each([
  entry(
    'run',
    '"command failed" err=<\n\tunknown labels: [node-role.kubernetes.io/worker]\n\t--node-labels must begin with\n >',
  ),
  entry('kubelet_node_status', `"Unable to register node" err="providerID vsphere://${uuid}" node="cp"`),
  entry('log', '"Status from runtime service failed" err="connection refused"'),
  entry('kubelet', '"Failed creating a mirror pod" err="forbidden" pod="kube-system/etcd-cp"'),
  'kubelet.service: Main process exited, code=exited, status=1/FAILURE',
  'Error: failed to load kubelet config file',
])('keeps %s', (text) => {
  expect(publicKubeletJournal(text)).toBe(text);
});

test.each([
  entry('prober', `"Probe failed" pod="shop/web" podUID="${uuid}" output="private"`),
  entry('kuberuntime_container', '"PreStop hook failed" err="command private" pod="shop/web"'),
  entry('kubelet', `"Failed" pod="kube-system/etcd-backup" podUID="${uuid}"`),
  entry('kubelet', '"SyncLoop ADD" source="api" pods=["kube-system/etcd-cp","shop/web"]'),
  entry('log', '"ExecSync cmd from runtime service failed" err="timeout" containerID="1" cmd=["private"]'),
  entry('log', '"PullImage from image service failed" err="no host" image="shop/web:1"'),
  entry('reflector', 'object-"shop"/"private": failed to list *v1.Secret'),
  entry('event', '"Unable to write event" event="&Event{Message:private,}"'),
  entry('a_new_file', 'private'),
  'private',
])('drops %s', (text) => {
  expect(publicKubeletJournal(text)).toBe('');
});

test("a static pod's other entries and its image's stay, without the values of unknown keys", () => {
  const journal = [
    entry('log', '"PullImage from image service failed" err="no host" image="r/i:1"'),
    entry('pod_workers', `"Error syncing pod" err="pulling r/i:1" pod="ns/p-cp" podUID="${hash}"`),
    entry('handlers', '"Hook failed" execCommand=["sh","a err=private"] output=<\n\tprivate\n > pod="ns/p-cp"'),
    entry('kubelet', '"Config" config={A:b C:private}'),
  ];
  expect(publicKubeletJournal(journal.join('\n')).split('\n')).toEqual([
    ...journal.slice(0, 2),
    entry('handlers', '"Hook failed" execCommand="[redacted]" output="[redacted]" pod="ns/p-cp"'),
    entry('kubelet', '"Config" config="[redacted]" [redacted]'),
  ]);
});

test.each(['etcd-backup-29001-x7k2p', 'kube-vip-cloud-provider-0'])('the workload %s is no static pod', (name) => {
  const hook = `"Exec lifecycle hook failed" err="mysqldump -pprivate" containerName="b" pod="kube-system/${name}"`;
  expect(publicKubeletJournal(entry('handlers', hook))).toBe('');
});

test('a journal that begins inside a script shows none of it', () => {
  const end = `],Env:[]EnvVar{},} start failed in pod p_ns(${uuid})`;
  expect(publicKubeletJournal(`error: mysql -pprivate\n${end}\nStarted Kubelet.`)).toBe('Started Kubelet.');
});
