import { expect, test } from 'vitest';
import { redactQuoted } from '../../../src/redaction/quoted.ts';
import { rememberSecretSettings } from '../../../src/redaction/settings.ts';
import { rememberSecretsInFile } from '../../../src/redaction/user-files.ts';

const isWithheld = (value) => redactQuoted(`refused ${value} today`) === 'refused [redacted] today';

test.each([
  ['yamlword', 'keys:\n- name: one\n  secret: yamlword\n'],
  ['toml words', '[db]\npassword = "toml words"\n'],
  ['jsonword', '{"client_secret": "jsonword"}'],
  ['envword', 'AWS_SECRET_ACCESS_KEY=envword\n'],
  ['urlword', 'server: https://me:urlword@vault/\n'],
  ['onlyword', 'onlyword\n'],
  ['csvword', 'csvword,admin,1,"system:masters"\n'],
])("%s, from a user's file, is withheld under no name", (value, content) => {
  expect(isWithheld(value)).toBe(false);
  rememberSecretsInFile(content);
  expect(isWithheld(value)).toBe(true);
});

test('paths and taints in those files stay readable', () => {
  rememberSecretsInFile('client-key: /etc/kms/client.pem\ntaints:\n- key: node-role.kubernetes.io/control-plane\n');
  expect(['/etc/kms/client.pem', 'node-role.kubernetes.io/control-plane'].filter(isWithheld)).toEqual([]);
});

test("the settings' secrets are withheld, and their other words are not", () => {
  const logins = [{ password: 'registryword' }, { auth: btoa('me:authword') }, { identitytoken: 'identityword' }];
  rememberSecretSettings({
    'container-registry': { credentials: logins },
    network: { 'https-proxy': 'http://me:proxyword@proxy:3128' },
    kubernetes: { 'credential-providers': { ecr: { environment: { ANY: 'providerword' } } } },
    'host-containers': { admin: { 'user-data': btoa('{"password": "adminword"}') } },
    metrics: { 'service-checks': ['containerd'] },
  });
  const secrets = ['registry', 'auth', 'identity', 'proxy', 'provider', 'admin'].map((name) => `${name}word`);
  expect([...secrets, 'containerd'].filter(isWithheld)).toEqual(secrets);
});

test.each(['password = "open sesame"', 'token: sesame', "api_key : 'sesame'"])('%s loses its value', (line) => {
  expect(redactQuoted(line)).not.toContain('sesame');
});
