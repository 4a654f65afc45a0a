import { expect, test } from 'vitest';
import { redactQuoted, rememberWithheld } from '../../../src/redaction/quoted.ts';

test.each([
  ['run --anything=swordfish now', 'run --anything=[redacted] now'],
  ['run --anything swordfish --v 2', 'run --anything [redacted] --v 2'],
  ["run --anything 'sword fish' now", "run --anything '[redacted]' now"],
  ['FLAG: --anything="sword \\"fish\\" two" now', 'FLAG: --anything="[redacted]" now'],
  ['err="bad --anything=\\"sword fish\\"" pod="a"', 'err="bad --anything=\\"[redacted]\\"" pod="a"'],
  ['["run","--anything","swordfish"]', '["run","--anything","[redacted]"]'],
  ['--pin=1234 --client-key=/c2Vj/cmV0', '--pin=[redacted] --client-key=[redacted]'],
  ['+ export APIKEY=swordfish; run', '+ export APIKEY=[redacted]; run'],
  ['level=info token=swordfish {"apiKey":"swordfish"}', 'level=info token=[redacted] {"apiKey":"[redacted]"}'],
  ['Get "https://a/b?timeout=1s&sig=swordfish": EOF', 'Get "https://a/b?timeout=1s&sig=[redacted]": EOF'],
  ['dial postgres://me:swordfish@db/x', 'dial postgres://[redacted]@db/x'],
  ['\x1b[2J\x1b[36mtoken\x1b[0m=swordfish', 'token=[redacted]'],
  ['dial me:swordfish@tcp(db)/x', 'dial [redacted]@tcp(db)/x'],
  ['bad &v1.Probe{Headers:[]H{H{Value:swordfish,},},}: why', 'bad &v1.Probe{[redacted]}: why'],
  ['cut &Pod{Env:[]E{E{Value:a,},E{Value:swordfi', 'cut &Pod{[redacted]}'],
  ['Invalid value: []string{"swordfish"}: why', 'Invalid value: []string{[redacted]}: why'],
  [
    'container &Container{Name:a,Image:b:1,Args:[{{ } start failed in pod swordfish],} start failed in pod p: why',
    'container &Container{Name:a,Image:b:1,[redacted]} start failed in pod p: why',
  ],
])('%s', (text, expected) => {
  expect(redactQuoted(text)).toBe(expected);
  expect(redactQuoted(expected)).toBe(expected);
});

test.each([
  'error unmarshaling schema.GroupVersionKind{Group:"kubeadm.k8s.io", Kind:"JoinConfiguration"}: unknown field',
  'Error: unknown flag: --no-such-flag',
  '--secure-port must be between 1 and 65535, and --tls-cert-file is required',
  '--anonymous-auth=false, --secure-port=6443, --request-timeout=1m30s and --key-file=/var/lib/kubeadm/pki/sa.key.',
  '--node-labels=node-role.kubernetes.io/worker= --etcd-servers=https://10.0.0.1:2379',
  'ETCD_DATA_DIR=/var/lib/etcd/data ETCD_NAME=a GOGC="" subject CN=kube-apiserver,O=system:masters',
  'pull registry.test/etcd:v3@sha256:9f86d081: Head "https://r/v2/etcd/manifests/v3?ns=registry.test": 401',
  '{"level":"fatal","msg":"failed to create WAL","error":"no space left on device"}',
])('leaves alone: %s', (text) => {
  expect(redactQuoted(text)).toBe(text);
});

test('a withheld value goes under any name, also escaped, in a URL and in base64', () => {
  const secret = 'open "sesame"/now';
  rememberWithheld(secret);
  for (const form of [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret), btoa(secret)]) {
    expect(redactQuoted(`login ${form} failed`)).toBe('login [redacted] failed');
  }
});

test("a script's secrets go, and its ordinary words stay", () => {
  rememberWithheld('export A=lowercaseword\nconnect 10.0.0.9 --with another hunter22 kube-system', 'kube-system');
  expect(redactQuoted('lowercaseword another hunter22')).toBe('[redacted] [redacted] [redacted]');
  expect(redactQuoted('export connect 10.0.0.9 kube-system')).toBe('export connect 10.0.0.9 kube-system');
});
