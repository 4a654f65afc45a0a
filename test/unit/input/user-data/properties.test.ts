import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { read } from './outcomes.ts';
import {
  base64,
  ca,
  cloudConfig,
  etcd,
  hostToml,
  init,
  initConfig,
  join,
  joinConfig,
  other,
  token,
} from './samples.ts';

const options = { seed: 20240607, numRuns: Number(process.env.PROPERTY_RUNS ?? 150) };

const keyLines = [ca.key, other.key].flatMap((pem) => pem.split('\n').filter((line) => line.length === 64));
const secrets = [token.slice(7), 'mirror-password', ...keyLines.flatMap((line) => line.match(/.{16}/g))];

function expectResultOrDiagnosis(input) {
  const result = read(input);
  const diagnoses = result.ok ? result.warnings : result.problems;
  if (!result.ok) expect(diagnoses).not.toEqual([]);
  expect(diagnoses.filter(({ place, cure }) => !place || !cure)).toEqual([]);
  const said = JSON.stringify(diagnoses);
  expect(said).not.toContain('unexpectedly');
  expect(secrets.filter((secret) => said.includes(secret))).toEqual([]);
}

const check = (arbitrary) => fc.assert(fc.property(arbitrary, expectResultOrDiagnosis), options);

const scraps = [
  ...'\n\t :-"\'[]{}#&*!|>%@=\\?,',
  ': ',
  '---\n',
  '<<: ',
  '!!binary ',
  '!!set ',
  '&a ',
  '*a ',
  '__proto__',
];

test('any bytes', () => {
  const starts = fc.constantFrom([], [0x1f, 0x8b, 8], [0xff, 0xfe], [0xfe, 0xff]);
  check(fc.tuple(starts, fc.uint8Array()).map(([start, rest]) => Buffer.from([...start, ...rest])));
});

test('any run of YAML and TOML syntax', () => {
  const words = fc.constantFrom(...scraps, 'write_files', 'runcmd', 'settings', 'path', 'a', token, keyLines[3]);
  check(fc.array(words, { maxLength: 30 }).map((parts) => parts.join('')));
});

const slips = fc.oneof(
  fc.constantFrom(
    () => '',
    (line) => line.trimStart(),
    (line) => line.slice(2),
    (line) => `${line.slice(2)}:`,
    (line) => `  ${line}`,
    (line) => line.replace(/ \|$/, ''),
    (line) => line.replace(/: .*/, `: ${token}`),
    (line) => line.replace(/: .*/, `: ${keyLines[2]}`),
  ),
  fc.tuple(fc.nat(40), fc.constantFrom(...scraps)).map(([at, scrap]) => {
    return (line) => line.slice(0, at) + scrap + line.slice(at);
  }),
);

test.each([
  ['init', init()],
  ['join', join()],
  ['etcd', etcd('EtcdadmJoin r 3.5 A https://a:2379')],
  ['TOML', hostToml(join(), `bootstrap-token = "${token}"\nserver-key = "${base64(ca.key)}"`)],
])('%s user-data with slips of the hand', (_, sample) => {
  const lines = sample.split('\n');
  const edits = fc.array(fc.tuple(fc.nat(lines.length - 1), slips), { minLength: 1, maxLength: 3 });
  check(edits.map((list) => list.reduce((all, [at, slip]) => all.with(at, slip(all[at])), lines).join('\n')));
});

function* paths(value, path = []) {
  if (path.length > 0) yield path;
  if (typeof value !== 'object') return;
  for (const [key, child] of Object.entries(value ?? {})) yield* paths(child, [...path, key]);
}

test.each([
  ['the YAML', parse(cloudConfig('WorkerJoin', { '/a': 'b' })), (text) => text],
  ['a JoinConfiguration', parse(joinConfig), join],
  ['an InitConfiguration', parse(initConfig.split('---')[2]), init],
])('any value anywhere in %s', (_, document, wrap) => {
  const values = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(token, ca.key, { [token]: ca.key }));
  check(
    fc.tuple(fc.constantFrom(...paths(document)), values).map(([path, value]) => {
      const copy = structuredClone(document);
      path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = value;
      return wrap(stringify(copy));
    }),
  );
});
