import { expect, test } from 'vitest';
import { judgeValidity } from '../../../src/checks/certificates.ts';

const ca = { name: 'The CA', from: new Date('2030-01-01T00:00:00Z'), to: new Date('2040-01-01T00:00:00Z') };
const judge = (time) => judgeValidity([ca], new Date(time))?.problem;

test('a certificate is valid from its first moment to its last', () => {
  expect([judge(ca.from), judge(ca.to)]).toEqual([undefined, undefined]);
});

test.each([
  ['2029-12-31T23:59:59Z', 'clock-skew', '2030-01-01T00:00:00'],
  ['2040-01-01T00:00:01Z', 'certificate-expired', '2040-01-01T00:00:00'],
])('at %s it is %s, with both times', (time, id, limit) => {
  expect(judge(time)).toMatchObject({ id, seen: expect.stringMatching(`^The CA .*${limit}.*${time}`) });
});
