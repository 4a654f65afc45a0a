import { expect, test } from 'vitest';
import { accepted, read, refusal } from './outcomes.ts';
import { base64, ca, hostToml, join, worker, wrapped } from './samples.ts';

const adding = (line) => hostToml(join(), line);
const inOurs = (from, to) => hostToml().replace(/kubeadm-bootstrap\][^[]*/, (table) => table.replace(from, to));

test.each([
  ['unknown settings', `${adding('brand-new = 1.5\nconstructor = 1')}[settings.new]\na = 1\n`],
  ['right types', adding(`log-level = 6\ncluster-certificate = "${base64(ca.crt)}"`)],
  ['a kubelet with a server', adding('api-server = "a.example"').replace('mode = true', 'mode = false')],
  ['a comment and dotted keys first', `# a: b\nsettings.motd = "hi"\n${hostToml()}`],
])('accepts %s', (_, input) => expect(accepted(input).role).toBe('ControlPlaneJoin'));

test('TOML among write_files does not make the YAML TOML', () => {
  expect(accepted(worker(undefined, { '/a.toml': hostToml() })).role).toBe('WorkerJoin');
});

test('gives the node labels, even with a refusal', () => {
  expect(read(adding('log-level = "6"'))).toMatchObject({ ok: false, nodeLabels: { team: 'a' } });
});

test.each([
  ['a quoted number', adding('log-level = "6"'), /settings.kubernetes.log-level: It is a string.*whole number/],
  ['a fraction', adding('log-level = 6.0'), /log-level.*whole number/],
  ['a quoted boolean', inOurs('enabled = true', 'enabled = "true"'), /bootstrap.enabled: It is a string/],
  ['a label that is a number', hostToml().replace('"team" = "a"', 'team = 1'), /node-labels.team/],
  ['a disabled container', inOurs('enabled = true', 'enabled = false'), /would-not-bootstrap.*enabled is false/],
  ['no superpowered', inOurs('superpowered = true', ''), /superpowered is missing/],
  ['no source', inOurs(/source.*/, ''), /source is missing/],
  ['no user-data', inOurs(/user-data.*/, ''), /user-data is missing/],
  ['no container', hostToml().replace('kubeadm-bootstrap]', 'other]'), /host container is missing/],
  ['bad base64', inOurs('user-data = "', 'user-data = "!'), /user-data: It is not valid base64/],
  ['wrapped base64', inOurs(/user-data.*/, `user-data = """${wrapped(join())}"""`), /no line break/],
  ['a key as the certificate', adding(`cluster-certificate = "${base64(ca.key)}"`), /holds no certificate/],
  ['a malformed token', adding('bootstrap-token = "a.b"'), /token-malformed/],
  ['a kubelet with no server', hostToml().replace('mode = true', 'mode = false'), /no api-server/],
  ['no standalone-mode', hostToml().replace('standalone-mode = true', ''), /no api-server/],
  ['settings that are no table', 'settings = 1', /settings: It is a number, but must be a mapping/],
  ['broken TOML', '[settings]\nmotd = hello', /line 2: It is not valid TOML/],
  ['curly quotes', adding('cluster-name = \u201Ca\u201D'), /curly quotes/],
  ['bad user-data inside', hostToml('runcmd: Nope'), /decoded user-data line 1, runcmd/],
])('refuses %s', (_, input, expected) => expect(refusal(input)).toMatch(expected));
