import { expect, test, vi } from 'vitest';
import { earlyApiServer } from '../../../src/steps/early-api-server.ts';
import { useFakeTime } from '../fakes/timers.ts';

useFakeTime();

test("an API server that is taken back has the kubelet's grace period before the step's time runs", async () => {
  const host = { manifest: 'kind: Pod', pods: ['2626ba50'] };
  const files = {
    text: () => host.manifest,
    list: (folder) => (folder.endsWith('/containers') ? ['kube-apiserver'] : host.pods),
  };
  const attempt = earlyApiServer.begin();
  const look = () => attempt.look({ files, state: {} });
  expect((await look()).reason).toBe('our learner to be promoted');

  host.manifest = undefined;
  const isTimedAfter = async (seconds) => {
    vi.advanceTimersByTime(seconds * 1000);
    const { reason, isUntimed } = await look();
    expect(reason).toBe('kube-apiserver to stop');
    return !isUntimed;
  };
  expect([await isTimedAfter(0), await isTimedAfter(29), await isTimedAfter(2)]).toEqual([false, false, true]);
  host.pods = [];
  expect((await look()).kind).toBe('done');
});
