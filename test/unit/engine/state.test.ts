import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Journal } from '../../../src/engine/journal.ts';
import { freshState, readState, stateVersion } from '../../../src/node/state.ts';
import { FileReader, FileWriter } from '../../../src/system/files.ts';
import { silentLog } from '../../../src/system/log.ts';
import { scratch } from '../system/scratch.ts';

// Nodes keep this format for life. Never edit the fixture: a new format gets one of its own.
const version1 = readFileSync(new URL('fixtures/state-v1.json', import.meta.url), 'utf8');

function read(text, path = join(scratch(), 'state.json')) {
  writeFileSync(path, text);
  return readState(new FileReader(), path);
}

test('opens format 1 and loses nothing', () => {
  const { version, ...content } = JSON.parse(version1);
  expect(read(version1)).toMatchObject(content);
});

test('opens a state to which a later release added a field or a diagnosis', () => {
  const diagnosis = { id: 'not-invented-yet', seen: 'a', cure: 'b' };
  const later = { ...JSON.parse(version1), extra: 1, diagnosis };
  expect(read(JSON.stringify(later))).toMatchObject({ succeededAt: later.succeededAt, diagnosis });
});

test('a state cut short anywhere is torn', () => {
  const path = join(scratch(), 'state.json');
  for (let length = 0; length < version1.length - 2; length += 37) {
    expect(read(version1.slice(0, length), path)).toBe('torn');
  }
});

test.each(['\0'.repeat(4), 'null', '[]', '{"version":1}'])('%j is torn', (text) => {
  expect(read(text)).toBe('torn');
});

test('tells a later format and a missing file from a torn one', () => {
  expect(read(JSON.stringify({ version: stateVersion + 1 }))).toBe('too-new');
  expect(readState(new FileReader(), join(scratch(), 'state.json'))).toBe('missing');
});

test('what the journal saves can be read back, by root only, without its secrets', () => {
  const path = join(scratch(), 'state.json');
  const journal = new Journal(new FileWriter(), { path }, freshState(), silentLog);
  journal.addSteps(['kubelet']);
  journal.updateStep('kubelet', { state: 'failed', lastError: 'bad token abcdef.0123456789abcdef' });
  journal.save();
  expect(readState(new FileReader(), path)).toMatchObject({
    state: 'failed',
    steps: [{ lastError: 'bad token abcdef.[redacted]' }],
  });
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test('a state that could not be saved stops nothing, and is saved at the next chance', () => {
  const folder = join(scratch(), 'folder');
  writeFileSync(folder, 'a file in the way');
  const journal = new Journal(
    new FileWriter(),
    { path: join(folder, 'state.json'), spare: join(scratch(), 'spare.json') },
    freshState(),
    silentLog,
  );
  journal.update({ succeededAt: '2026-12-01T10:04:00.000Z' });
  journal.save();
  rmSync(folder);
  journal.save();
  expect(readState(new FileReader(), join(folder, 'state.json'))).toMatchObject({ state: 'succeeded' });
});
