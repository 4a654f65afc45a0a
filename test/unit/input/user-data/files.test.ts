import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { accepted, read, refusal } from './outcomes.ts';
import { base64, ca, join, other, pki, withEntry, wrapped } from './samples.ts';

const first = (entry) => accepted(withEntry(entry)).files[0];

test('mode, owner and content have defaults', () => {
  expect(first('{path: /a, owner: }')).toEqual({ path: '/a', mode: 0o640, owner: 'root:root', content: Buffer.of() });
});

test.each(['0604', "'0604'", "'604'", '604', '0o604'])('the mode %s is octal', (mode) => {
  expect(first(`{path: /a, permissions: ${mode}}`).mode).toBe(0o604);
});

test('a mode that was turned into decimal draws a warning', () => {
  expect(read(withEntry('{path: /a, permissions: 420}')).warnings[0].cure).toBe("Write '0644'.");
});

test.each([
  ['b64', base64('hello')],
  ['base64', JSON.stringify(wrapped('hello'))],
  ['gzip+base64', base64(gzipSync('hello'))],
  ['gzip', `!!binary ${base64(gzipSync('hello'))}`],
  ['text/plain', 'hello'],
])('the encoding %s is undone', (encoding, content) => {
  expect(first(`{path: /a, encoding: ${encoding}, content: ${content}}`).content.toString()).toBe('hello');
});

test('a later entry replaces an earlier one, through the link too, unless it appends', () => {
  const twice = (more) => `{path: /etc/kubernetes/a, content: x}\n- {path: /var/lib/kubeadm/a, content: y${more}}`;
  expect(first(twice('')).content.toString()).toBe('y');
  expect(read(withEntry(twice(''))).warnings).toHaveLength(1);
  expect(first(twice(', append: true')).content.toString()).toBe('xy');
});

test.each([
  ['{path: etc/a}', /file-path-invalid.*line 5.*"etc\/a" is relative/],
  ['{path: /etc/}', /names a directory/],
  ['{path: "/a\\0"}', /control character/],
  ['{path: /tmp}', /another entry's directory/],
  ['{content: a}', /path: It is missing/],
  ['just text', /must be a mapping/],
  ['{path: /a, permissions: 0689}', /not an octal/],
  ['{path: /a, owner: a b}', /user:group/],
  ['{path: /a, content: {a: b}}', /must be a string/],
  ['{path: /a, encoding: rot13}', /"rot13" is unknown/],
  ['{path: /a, encoding: b64, content: a*b}', /not base64/],
])('refuses %s', (entry, expected) => expect(refusal(withEntry(entry))).toMatch(expected));

describe('key pairs', () => {
  const withPki = (files) =>
    join(undefined, Object.fromEntries(Object.entries(files).map(([name, pem]) => [`${pki}/${name}`, pem])));

  test.each([
    ['ca.crt', 'ca.key', ca.crt],
    ['sa.pub', 'sa.key', ca.pub],
    ['kubelet-serving.crt', 'kubelet-serving.key', ca.crt],
    ['server-etcd-client.crt', 'apiserver-etcd-client.key', ca.crt],
  ])('%s must match %s', (certificate, key, pem) => {
    expect(read(withPki({ [certificate]: pem, [key]: ca.key })).warnings).toEqual([]);
    expect(refusal(withPki({ [certificate]: pem, [key]: other.key }))).toContain(
      `${pki}/${key} is not the key of ${pki}/${certificate}`,
    );
  });

  test.each([
    ['no key', { 'etcd/ca.crt': ca.crt }],
    ['an empty key', { 'etcd/ca.crt': ca.crt, 'etcd/ca.key': '' }],
    ['a bundle', { 'ca.crt': other.crt + ca.crt }],
    ['an extra pair that is still encoded', { 'a.crt': base64(ca.crt), 'a.key': base64(ca.key) }],
  ])('accepts %s', (_, files) => expect(read(withPki(files)).ok).toBe(true));

  test('refuses a CA key that kubeadm could not load', () => {
    expect(refusal(withPki({ 'ca.key': ca.key.slice(0, 300) }))).toMatch(/key-pair-unreadable.*ca\.key/);
  });
});
