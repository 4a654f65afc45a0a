import { gzipSync } from 'node:zlib';
import { expect } from 'vitest';
import { oneLine } from '../../../../src/diagnoses/diagnosis.ts';
import { readUserData } from '../../../../src/input/user-data/read.ts';
import { otherProgramsRules, readWithRulesAsWarnings } from '../../../../src/input/user-data/rules/index.ts';
import { wrapped } from './samples.ts';

export const read = (input, hostname = 'cp-1') => readUserData(Buffer.from(input), hostname, otherProgramsRules);

export const readOnNode = (input) => readUserData(Buffer.from(input), 'cp-1');

export const readByDoctor = (input) => readWithRulesAsWarnings(Buffer.from(input), 'cp-1');

export function accepted(input, hostname = 'cp-1') {
  const result = read(input, hostname);
  expect(result.problems?.map(oneLine)).toBeUndefined();
  return result.userData;
}

/** The only problem, on one line. */
export function refusal(input) {
  const problems = read(input).problems?.map(oneLine);
  expect(problems).toHaveLength(1);
  return problems[0];
}

export const savedForms = {
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  CR: (text) => text.replaceAll('\n', '\r'),
  'a byte-order mark': (text) => `\uFEFF${text}`,
  'UTF-16LE': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  'UTF-16BE': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
  'no final newline': (text) => text.trimEnd(),
  'no comments': (text) => text.replace(/^#.*\n/gm, ''),
  base64: (text) => Buffer.from(text).toString('base64'),
  'wrapped base64 with CRLF': (text) => wrapped(text).replaceAll('\n', '\r\n'),
  gzip: (text) => gzipSync(text),
  'gzip in base64': (text) => wrapped(gzipSync(text)),
};
