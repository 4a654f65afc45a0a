import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { scenario, until } from '../lab/index.ts';

const about = 'doctor could not tell while the API server gets no processor time, and waits longer with --timeout';

interface Report {
  complete: boolean;
  checks: { name: string; result: string }[];
}

// haproxy would take a frozen API server out of service, and the endpoint would then really be down.
export default scenario({ about, labOptions: { endpoint: 'vip' } }, async (lab) => {
  const first = await lab.init();
  const worker = await lab.joinWorker();
  await worker.enable();
  await until('it lingers', async () => (await worker.status()).state === 'succeeded');
  const doctor = (...flags: string[]) => worker.bootstrapctl(['doctor', ...flags]);

  const thaw = await first.faults.freeze('kube-apiserver');
  const [json, text] = await Promise.all([doctor('--json'), doctor()]);
  const hurried: Report = JSON.parse(json.stdout);
  const resultOf = (wanted: string) => hurried.checks.find(({ name }) => name === wanted)?.result;
  assert.deepEqual([hurried.complete, json.exitCode], [false, 1]);
  assert.deepEqual(['endpoint', 'user-data', 'privileges'].map(resultOf), ['unknown', 'ok', 'ok']);
  assert.match(text.stdout, /could not tell/i);
  assert.doesNotMatch(text.stdout, /endpoint-unreachable|firewall/);

  // The API server stays frozen for longer than doctor waits by default.
  const [patient] = await Promise.all([doctor('--json', '--timeout', '30s'), sleep(14_000).then(thaw)]);
  const { complete, checks }: Report = JSON.parse(patient.stdout);
  assert.deepEqual(
    checks.filter(({ result }) => result === 'unknown' || result === 'problem'),
    [],
  );
  assert.equal(complete, true);
});
