import fc from 'fast-check';
import { expect, test } from 'vitest';
import { resolveSettings } from '../../../../src/input/settings/resolve.ts';
import { defaultSettings, settingRows } from '../../../../src/input/settings/table.ts';
import { savedForms } from '../user-data/outcomes.ts';

const resolve = ({ file, ...sources }) =>
  resolveSettings({ env: {}, labels: {}, flags: {}, configFile: file && Buffer.from(file), ...sources });

test('what is not ours, or is empty, changes nothing', () => {
  const sources = {
    env: { PATH: '/bin', BOOTSTRAPCTL_LINGER: '' },
    labels: { 'a.example/linger': '1s' },
    file: '# no',
  };
  expect(resolve(sources)).toEqual({ settings: defaultSettings, overrides: [], problems: [] });
});

test('later sources win', () => {
  const layers = [
    ['environment', { env: { BOOTSTRAPCTL_ETCD_JOIN_TIMEOUT: '1s' } }],
    ['node label', { labels: { 'bootstrapctl/etcd-join-timeout': '2s' } }],
    ['config.yaml', { file: 'etcd-join-timeout: 3s' }],
    ['flag', { flags: { 'etcd-join-timeout': '4s' } }],
  ];
  const sources = {};
  for (const [index, [source, layer]] of layers.entries()) {
    const { settings, overrides } = resolve(Object.assign(sources, layer));
    expect(settings.etcdJoinTimeout).toBe((index + 1) * 1000);
    expect(overrides).toEqual([{ name: 'etcd-join-timeout', value: `${index + 1}s`, source }]);
  }
});

test('a bad value leaves an earlier good one', () => {
  const { settings, problems } = resolve({ env: { BOOTSTRAPCTL_LINGER: '0' }, file: '\nlinger: soon' });
  expect(settings.linger).toBe(0);
  expect(problems).toMatchObject([{ id: 'setting-invalid', place: 'config.yaml line 2' }]);
});

test.each([
  ...['0', '90', '-1s', '25h', '1d', '[1s]', ''].map((value) => `phase-timeout: ${value}`),
  ...['0', '1.5', '101'].map((value) => `phase-attempts: ${value}`),
  'fallback: maybe',
  'log-level: loud',
])('%s is reported and the default used', (file) => {
  expect(resolve({ file })).toMatchObject({ settings: defaultSettings, problems: [{ id: 'setting-invalid' }] });
});

test.each([
  [{ env: { BOOTSTRAPCTL_LOGLEVEL: 'debug' } }, 'BOOTSTRAPCTL_LOG_LEVEL'],
  [{ labels: { 'bootstrapctl/etcd-timeout': '1s' } }, 'bootstrapctl/etcd-join-timeout'],
  [{ labels: { 'bootstrapclt/linger': '1s' } }, 'bootstrapctl/linger'],
  [{ file: 'waitForProviderID: false' }, 'wait-for-provider-id'],
  [{ flags: { falback: 'false' } }, 'fallback'],
])('%j gets the nearest name', (sources, name) => {
  const problems = [{ id: 'setting-unknown', cure: `The nearest valid name is ${name}.` }];
  expect(resolve(sources)).toMatchObject({ settings: defaultSettings, problems });
});

test.each(Object.entries(savedForms))('config.yaml saved with %s', (_, save) => {
  const file = save('# Slow disks.\nlinger: 1m30s\nfallback: No\nphase-attempts: "7"\n');
  const settings = { ...defaultSettings, linger: 90_000, fallback: false, phaseAttempts: 7 };
  expect(resolve({ file })).toMatchObject({ settings, problems: [] });
});

test.each(['linger=1s', 'linger: [', '- linger'])('config.yaml holding %s is reported and ignored', (file) => {
  expect(resolve({ file })).toMatchObject({
    settings: defaultSettings,
    problems: [{ id: 'settings-file-unreadable' }],
  });
});

test.each(['', '---\n'])('the last of a repeated name wins, with a warning %j', (separator) => {
  const { settings, problems } = resolve({ file: `linger: 1s\nfallback: no\n${separator}linger: 2s\n` });
  expect(settings).toMatchObject({ linger: 2000, fallback: false });
  expect(problems).toMatchObject([{ id: 'setting-repeated', place: `config.yaml line ${separator ? 4 : 3}` }]);
});

test('a bad value is cured by a later line', () => {
  const { settings, problems } = resolve({ file: 'linger: soon\nlinger: 2s' });
  expect([settings.linger, problems.map(({ id }) => id)]).toEqual([2000, ['setting-repeated']]);
});

test('any input gives usable settings', () => {
  const name = fc.oneof(fc.constantFrom(...settingRows.map((row) => row.name)), fc.string());
  const value = fc.oneof(fc.string(), fc.stringMatching(/^-?\d{1,30}(\.\d)?(ns|s|h)?$/));
  const flags = fc.dictionary(name, value);
  const yaml = flags.map((pairs) =>
    Object.entries(pairs)
      .map((pair) => pair.join(': '))
      .join('\n'),
  );
  const property = fc.property(fc.record({ flags, file: fc.oneof(yaml, fc.uint8Array()) }), (sources) => {
    for (const [key, setting] of Object.entries(resolve(sources).settings)) {
      expect(typeof setting).toBe(typeof defaultSettings[key]);
      if (typeof setting === 'number') expect(setting >= (key === 'linger' ? 0 : 1) && setting < 2 ** 31).toBe(true);
    }
  });
  fc.assert(property, { seed: 20240607, numRuns: 300 });
});
