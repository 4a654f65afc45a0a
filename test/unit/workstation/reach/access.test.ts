import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { explainFailure } from '../../../../src/workstation/reach/failures.ts';
import { asTarget, severalAtOnce } from '../../../../src/workstation/reach/workloads.ts';

test.each([
  ['Error from server (Forbidden): pods is forbidden: User "a" cannot list resource "pods"', 'too-few-rights'],
  ['error: You must be logged in to the server (Unauthorized)', 'login-failed'],
  ['Unable to connect to the server: getting credentials: exec: executable x not found', 'login-failed'],
  ['Unable to connect to the server: dial tcp 10.0.0.1:6443: i/o timeout', 'cluster-unreachable'],
  ['Error from server: error dialing backend: dial tcp 10.0.0.2:10250: connection refused', 'node-unreachable'],
  ['failed calling webhook "a": dial tcp 10.0.0.3:443: connection refused', 'not-admitted'],
])('"%s" is %s', (output, id) => {
  expect(explainFailure(output).diagnosis.id).toBe(id);
});

test("a workload cluster's key goes into no file and no argument", async () => {
  const kubeconfig = { server: 'https://prod.test', tls: { ca: 'CA', cert: 'CERT', key: 'THE-KEY' } };
  const folder = await asTarget({ name: 'prod', kubeconfig }, async ({ kubectl }) => {
    const file = kubectl.flags[0].replace('--kubeconfig=', '');
    expect(readdirSync(dirname(file))).toHaveLength(1);
    expect(readFileSync(file, 'utf8') + kubectl.flags).not.toMatch(new RegExp(`THE-KEY|${btoa('THE-KEY')}`));
    expect(JSON.stringify(kubectl.env)).toContain('THE-KEY');
    return dirname(file);
  });
  expect(existsSync(folder)).toBe(false);
});

vi.mock('node:timers/promises', () => ({ setTimeout: (delay) => new Promise((wake) => setTimeout(wake, delay)) }));

test('clusters that hang hold up no other, and the results keep their order', async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const delays = [9000, 9001, 9002, 9003, 9004, 10];
  const ended = [];
  const results = severalAtOnce(delays, (delay) => sleep(delay).then(() => ended.push(delay) && delay));
  await vi.advanceTimersByTimeAsync(3000);
  expect(ended).toEqual([10]);
  await vi.runAllTimersAsync();
  expect(await results).toEqual(delays);
});
