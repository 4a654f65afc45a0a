import dns from 'node:dns';
import { describe, expect, test, vi } from 'vitest';
import { diagnoseConnection } from '../../../src/kubernetes/failures.ts';
import { ranOutOfTime } from '../../../src/system/errors.ts';
import { request } from '../../../src/system/network/http.ts';
import { createNetwork } from '../../../src/system/network/network.ts';
import { pass, useFakeTime } from '../fakes/timers.ts';
import { makePki, serve } from './https-server.ts';
import { scope } from './scratch.ts';

vi.mock('../../../src/system/network/http.ts', { spy: true });
vi.mock('node:timers/promises', () => import('../fakes/timers.ts'));

const tls = await makePki();
const sent = { tls, signal: scope.signal };

describe('the time between requests', () => {
  useFakeTime();

  async function gapsBetween(...requests) {
    const times = [];
    for (const _ of requests) request.mockImplementationOnce(async () => void times.push(performance.now()));
    const network = createNetwork();
    await Promise.all([...requests.map((one) => network.request({ ...sent, ...one })), pass(1)]);
    return times.slice(1).map((time, index) => time - times[index]);
  }

  test('is at least 250 ms when several callers repeat one to another machine', async () => {
    const same = { url: 'https://other.test/a' };
    expect(await gapsBetween(same, same, same)).toEqual([250, 250]);
  });

  test("is left alone for different requests, and for this machine's own servers", async () => {
    const different = [{ url: 'https://other.test/a' }, { url: 'https://other.test/a', body: {} }];
    const gaps = await gapsBetween(...different, { url: 'https://127.0.0.1/a' }, { url: 'https://127.0.0.1/a' });
    expect(gaps).toEqual([0, 0, 0]);
  });
});

test('a server that connects and stays silent ran out of time; one that drops the connection did not', async () => {
  const failureFrom = async (answer) =>
    createNetwork()
      .request({ ...sent, ...(await serve(tls, answer)), timeout: 1000 })
      .catch((error) => error);
  expect(ranOutOfTime(await failureFrom(() => new Promise(() => {})))).toBe(true);
  expect(ranOutOfTime(await failureFrom(() => undefined))).toBe(false);
});

test('a connection that was made while this process was kept off the CPU is not reported as timed out', async () => {
  const { url } = await serve(tls, () => [200, {}]);
  const network = createNetwork(10);
  await new Promise(setImmediate);
  const answers = Promise.all([network.tryConnect(url, scope.signal), network.request({ ...sent, url })]);
  await new Promise(process.nextTick);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1700);
  expect(await answers).toMatchObject(['127.0.0.1', { status: 200 }]);
});

test('a name server that never answers is diagnosed as an unresolved name', async ({ onTestFinished }) => {
  const lookup = vi.spyOn(dns, 'lookup').mockImplementation(() => {});
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => {
    vi.useRealTimers();
    lookup.mockRestore();
  });
  const url = 'https://localhost:1';
  const failure = request({ ...sent, url }).catch((error) => error);
  await vi.advanceTimersByTimeAsync(15_000);
  expect(diagnoseConnection(url, await failure).id).toBe('endpoint-name-unresolved');
});
