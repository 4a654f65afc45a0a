import { appendFileSync, readdirSync, readFileSync, renameSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { createLog } from '../../../src/system/log.ts';
import { olderLog, readLog } from '../../../src/system/log-file.ts';
import { scratch } from './scratch.ts';

afterEach(() => vi.restoreAllMocks());

function setUp(display = {}, file = join(scratch(), 'log')) {
  const shown = [];
  vi.spyOn(process.stdout, 'write').mockImplementation((line) => shown.push(line));
  return { file, shown, log: createLog(file, () => ({ logLevel: 'info', logFormat: 'text', ...display })) };
}

async function messages(file) {
  const all = [];
  for await (const { msg } of readLog(file)) all.push(msg);
  return all;
}

test('the file gets every level; standard output only those asked for', async () => {
  const { file, shown, log } = setUp();
  log.debug('detail');
  log.child({ step: 'etcd-join', attempt: 2 }).warn('slow');
  expect(await messages(file)).toEqual(['detail', 'slow']);
  expect(shown).toEqual([expect.stringMatching(/^\S+Z WARN {2}\[etcd-join #2\] slow\n$/)]);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test('neither gets a secret', () => {
  const { file, shown, log } = setUp({ logFormat: 'json' });
  log.info({ token: 'abcdef.0123456789abcdef' }, 'via http://me:hunter2@proxy');
  for (const line of [shown[0], readFileSync(file, 'utf8')]) {
    expect(JSON.parse(line)).toMatchObject({ token: 'abcdef.[redacted]', msg: 'via http://[redacted]@proxy' });
  }
});

test('a secret is removed from bindings, nested fields, errors and interpolated messages', () => {
  const { file, log } = setUp();
  const token = 'abcdef.0123456789abcdef';
  const loop = { token };
  loop.self = loop;
  log.child({ step: token }).info({ deep: { list: [token] }, loop, took: 5, none: null }, 'with %s', token);
  log.error(new Error(token));
  const written = readFileSync(file, 'utf8');
  expect(written).not.toContain(token);
  expect(JSON.parse(written.split('\n')[0])).toMatchObject({
    step: 'abcdef.[redacted]',
    deep: { list: ['abcdef.[redacted]'] },
    took: 5,
    none: null,
    msg: 'with abcdef.[redacted]',
  });
});

test('stays within two files of about 4 MiB, and reads back in order', async () => {
  const { file, log } = setUp();
  for (const message of ['first', 'second', 'third']) {
    appendFileSync(file, `${'\0'.repeat(4 * 1024 * 1024)}\n`);
    log.info(message);
  }
  expect(readdirSync(dirname(file))).toEqual(['log', 'log.1']);
  expect(await messages(file)).toEqual(['second', 'third']);
});

test('a torn line costs only itself', async () => {
  const { file, log } = setUp();
  log.info('before');
  appendFileSync(file, 'stray 5\n{"level":"info","time":"20');
  log.info('after {"level" in a message');
  appendFileSync(file, '{"level":"info"');
  expect(await messages(file)).toEqual(['before', 'after {"level" in a message']);
});

test('following loses and repeats nothing across a rotation', async () => {
  const { file, log } = setUp();
  const entries = readLog(file, true);
  const next = async () => (await entries.next()).value.msg;
  log.info('one');
  expect(await next()).toBe('one');
  log.info('two');
  renameSync(file, olderLog(file));
  log.info('three');
  expect([await next(), await next()]).toEqual(['two', 'three']);
  await entries.return();
});

test('a file that cannot be written stops nothing', () => {
  const { shown, log } = setUp({}, join(scratch(), 'missing/log'));
  log.info('still shown');
  expect(shown).toHaveLength(1);
});

test('warnings that come at every look are logged once, and again after other news', async () => {
  const { file, log } = setUp();
  for (const _ of [1, 2, 3]) {
    const look = log.child({ step: 'prerequisites' });
    for (const warning of ['a', 'b']) look.warn(warning);
    look.debug('.');
  }
  log.info('over');
  log.child({ step: 'prerequisites' }).warn('a');
  expect(await messages(file)).toEqual(['a', 'b', '.', '.', '.', 'over', 'a']);
});
