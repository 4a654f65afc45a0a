import { describe, expect, test, vi } from 'vitest';
import { BlockedError, diagnose, FatalError } from '../../../src/diagnoses/diagnosis.ts';
import { Journal } from '../../../src/engine/journal.ts';
import { runPlan } from '../../../src/engine/run-plan.ts';
import {
  act,
  blocked,
  done,
  hopeless,
  namesOf,
  once,
  sideBySide,
  waiting,
  waitingUntimed,
} from '../../../src/engine/step.ts';
import { CommandError } from '../../../src/system/command.ts';
import { silentLog } from '../../../src/system/log.ts';
import { setTimeout as delay, pass, useFakeTime } from '../fakes/timers.ts';

vi.mock('node:timers/promises', () => import('../fakes/timers.ts'));
useFakeTime();

const sleep = (ms, signal) => delay(ms, undefined, { signal });
const step = (look, name = 'step') => ({ name, look });
const cordoned = diagnose('node-cordoned', 'Node a is cordoned.');

/** Each step gets 3 attempts of 30 seconds. */
function start(plan, changes = {}) {
  const disk = { write: vi.fn() };
  const stop = new AbortController();
  const journal = new Journal(disk, { path: 'journal.json' }, { state: 'running', steps: [] }, silentLog);
  journal.addSteps(namesOf(plan));
  const run = { journal, disk, stop, outcome: undefined, step: (name = 'step') => journal.step(name) };
  runPlan(plan, {
    readers: { sight: 1 },
    writers: { hammer: 1 },
    journal,
    budget: () => ({ timeout: 30_000, attempts: 3, ...changes }),
    blockBehind() {},
    signal: stop.signal,
    log: silentLog,
  }).then(
    () => Object.assign(run, { outcome: 'done' }),
    (error) => Object.assign(run, { outcome: error }),
  );
  return run;
}

describe('a step', () => {
  test('acts only while it is not done, in the order of the plan', async () => {
    const made = ['b'];
    const make = (name) => step(() => (made.includes(name) ? done() : act(name, () => void made.push(name))), name);
    const run = start(['a', 'b', 'c'].map(make));
    await pass(0);
    expect([run.outcome, made]).toEqual(['done', ['b', 'a', 'c']]);
  });

  test('looks before it acts again, since the action that failed may have worked', async () => {
    const perform = vi.fn().mockRejectedValue(new Error('no answer'));
    const run = start(step(() => (perform.mock.calls.length > 0 ? done() : act('add', perform))));
    await pass(2);
    expect(run.step()).toMatchObject({ state: 'done', attempts: 2, lastError: 'step: no answer' });
    expect(perform).toHaveBeenCalledOnce();
  });

  test('fails after its attempts, naming step, command, exit code and cause; no later step runs', async () => {
    const perform = vi.fn().mockRejectedValue(new CommandError('kubeadm join', 3, 'exited with code 3', ['error: x']));
    const run = start([step(() => act('join', perform)), step(() => done(), 'later')]);
    await pass(10);
    expect(perform).toHaveBeenCalledTimes(3);
    const diagnosis = { id: 'command-failed', seen: 'step: `kubeadm join` exited with code 3\nerror: x' };
    expect(run.journal.state).toMatchObject({ state: 'failed', diagnosis });
    expect(run.step('later').state).toBe('pending');
  });

  test('does not spin on an action without effect', async () => {
    const perform = vi.fn();
    const run = start(step(() => act('writing', perform)));
    await pass(10);
    expect(run.outcome.message).toContain('writing had no effect');
    expect(perform).toHaveBeenCalledTimes(3);
  });

  test('is not retried after a fatal error', async () => {
    const run = start(step(() => hopeless(diagnose('member-removed', 'Gone.'))));
    await pass(0);
    expect(run.step()).toMatchObject({ state: 'failed', attempts: 1, diagnosis: { id: 'member-removed' } });
  });

  test('begins afresh in each attempt, and is ended before the next', async () => {
    const events = [];
    const look = (context) => {
      const action = once(
        context,
        act('phase', () => void events.push('phase')),
      );
      return action ?? (context.attempt.previousError ? done() : waiting('x'));
    };
    const begin = () => {
      events.push('begin');
      return { look, end: async () => events.push('end') };
    };
    start({ name: 'step', begin });
    await pass(35);
    expect(events).toEqual(['begin', 'phase', 'end', 'begin', 'phase', 'end']);
  });

  test('gets no tool and no journal in its look; the engine records the facts that it returns', async () => {
    const look = vi.fn(() => ({ ...done(), facts: { address: '10.0.0.1' } }));
    const run = start(step(look));
    await pass(0);
    expect(Object.keys(look.mock.calls[0][0]).sort()).toEqual(['attempt', 'log', 'sight', 'signal', 'state']);
    expect(run.journal.state.address).toBe('10.0.0.1');
  });

  test('has what its action records on disk before the action goes on', async () => {
    let saved = '';
    const perform = ({ record, hammer }) => {
      record({ voterId: `ff${hammer}` });
      saved = run.disk.write.mock.lastCall[1];
    };
    const run = start(step((context) => once(context, act('x', perform)) ?? done()));
    await pass(0);
    expect(JSON.parse(saved).voterId).toBe('ff1');
  });

  test('keeps the error behind its failure as the cause', async () => {
    const cause = new Error('no');
    const run = start(step(() => Promise.reject(cause)));
    await pass(10);
    expect(run.outcome.cause).toBe(cause);
  });
});

describe('a wait', () => {
  test('shows its reason and deadline, and ends with each attempt', async () => {
    const deadline = Date.now() + 30_000;
    const run = start(step(() => waiting('the pod')));
    await pass(29);
    expect(run.step()).toMatchObject({ state: 'running', attempts: 1, waitingFor: 'the pod' });
    expect(Math.abs(Date.parse(run.step().deadline) - deadline)).toBeLessThanOrEqual(1000);
    await pass(3);
    expect(run.step().attempts).toBe(2);
    await pass(62);
    expect(run.outcome.message).toBe('[step-timed-out] step timed out after 30s waiting for the pod.');
  });

  test('that times out gives its explanation as the diagnosis', async () => {
    const run = start(step(() => waiting('the pod', () => diagnose('static-pod-crashing', 'It exits.'))));
    await pass(95);
    expect(run.outcome.diagnosis).toMatchObject({ id: 'static-pod-crashing', seen: expect.stringMatching(/It exits/) });
  });

  test('goes on when its explanation cannot be had', async () => {
    const explain = () => Promise.reject(new BlockedError(diagnose('settings-api-unavailable', 'Refused.')));
    const run = start(step(() => waiting('the pod', explain)));
    await pass(25);
    expect(run.step()).toMatchObject({ state: 'running', attempts: 1 });
  });

  test('is not timed out while it makes progress, but is once that stalls', async () => {
    const began = performance.now();
    const run = start(step(() => waiting('the learner', undefined, Math.min(performance.now() - began, 100_000))));
    await pass(125);
    expect(run.step().attempts).toBe(1);
    await pass(10);
    expect(run.step().attempts).toBe(2);
  });

  test('that is untimed uses no attempt, shows no deadline, and leaves the rest of the time for what follows', async () => {
    let verdict = waiting('the pod');
    const run = start(step(() => verdict));
    await pass(10);
    verdict = waitingUntimed('the Node');
    await pass(600);
    expect(run.step()).toMatchObject({ state: 'running', attempts: 1, waitingFor: 'the Node', deadline: undefined });
    expect(run.disk.write.mock.calls.length).toBeLessThan(4);
    verdict = waiting('the pod');
    await pass(19);
    expect(run.step().attempts).toBe(1);
    await pass(4);
    expect(run.step().attempts).toBe(2);
  });

  test('on an action that hangs is cut off', async () => {
    const run = start(step(({ signal }) => act('kubeadm', () => sleep(1e9, signal))));
    await pass(95);
    expect(run.outcome.message).toContain('timed out after 30s waiting for kubeadm');
  });
});

describe('a block', () => {
  test.each([
    ['returned', () => blocked(cordoned)],
    ['thrown by the look', () => Promise.reject(new BlockedError(cordoned))],
    ['thrown by the action', () => act('add', () => Promise.reject(new BlockedError(cordoned)))],
  ])('that is %s costs no attempt and no time', async (_, block) => {
    let look = block;
    const run = start(step(() => look()));
    await pass(600);
    expect(run.journal.state).toMatchObject({ state: 'blocked', diagnosis: cordoned });
    look = () => waiting('the pod');
    await pass(28);
    expect(run.journal.state).toMatchObject({ state: 'running', diagnosis: undefined });
    look = () => done();
    await pass(1);
    expect(run.step()).toMatchObject({ state: 'done', attempts: 1 });
  });

  test('is shown only once it has outlasted its patience', async () => {
    const run = start(step(() => blocked(diagnose('foreign-learner', 'In the way.'))));
    await pass(9);
    expect(run.journal.state.state).toBe('running');
    await pass(2);
    expect(run.journal.state.state).toBe('blocked');
  });

  test('does not let a single look hang for ever', async () => {
    const look = vi.fn(({ signal }) => sleep(1e9, signal)).mockReturnValueOnce(blocked(cordoned));
    const run = start(step(look));
    await pass(65);
    expect(run.step().attempts).toBe(2);
    expect(run.step().lastError).toBe('step was waiting for node-cordoned to clear when one look took more than 1m.');
  });

  test.each([
    [cordoned, 11],
    [diagnose('foreign-learner', 'In the way.'), 20],
  ])('like %j is looked at no more than %i times in 10 s, and then once a second', async (diagnosis, most) => {
    const look = vi.fn(() => blocked(diagnosis));
    const run = start(step(look));
    await pass(10);
    expect(look.mock.calls.length).toBeLessThanOrEqual(most);
    look.mockClear();
    await pass(100);
    expect(look).toHaveBeenCalledTimes(100);
    expect(run.disk.write.mock.calls.length).toBeLessThan(4);
  });

  test.each([
    [590, { state: 'done' }],
    [610, { state: 'failed', diagnosis: { seen: 'step timed out after 10m waiting for kubeadm.' } }],
  ])('leaves the whole timeout to an action that is retried and takes %i s', async (seconds, record) => {
    let isMade = false;
    const perform = vi.fn(async ({ signal }) => {
      await sleep(seconds * 1000, signal);
      isMade = true;
    });
    perform.mockRejectedValueOnce(new BlockedError(cordoned));
    const run = start(
      step(() => (isMade ? done() : act('kubeadm', perform))),
      { timeout: 600_000, attempts: 1 },
    );
    await pass(10);
    expect(run.step().state).toBe('blocked');
    await pass(570);
    expect(run.step()).toMatchObject({ state: 'running', waitingFor: 'kubeadm' });
    await pass(25);
    expect(run.step()).toMatchObject(record);
  });
});

describe('steps side by side', () => {
  test('run at once, and the plan waits for all', async () => {
    const slow = (name, ms) => step(({ signal }) => sleep(ms, signal).then(() => done()), name);
    const run = start([sideBySide(slow('a', 10_000), slow('b', 12_000)), step(() => done(), 'after')]);
    await pass(11);
    expect(run.journal.state.steps.map(({ state }) => state)).toEqual(['done', 'running', 'pending']);
    await pass(2);
    expect(run.outcome).toBe('done');
  });

  test('are stopped when one fails, and its diagnosis leads', async () => {
    const fatal = new FatalError(diagnose('member-removed', 'Gone.'));
    const fail = ({ signal }) => sleep(5000, signal).then(() => Promise.reject(fatal));
    const run = start(
      sideBySide(
        step(() => blocked(cordoned), 'a'),
        step(fail, 'b'),
      ),
    );
    await pass(6);
    expect(run.outcome).toBe(fatal);
    expect(run.journal.state).toMatchObject({ state: 'failed', diagnosis: fatal.diagnosis });
    expect(run.step('a').state).toBe('pending');
  });
});

describe('cancellation', () => {
  test.each([
    ['a wait', () => waiting('x')],
    ['a block', () => blocked(cordoned)],
    ['the pause between attempts', () => Promise.reject(new Error('no'))],
    ['a look that then claims to be done', ({ signal }) => sleep(1e9, signal).catch(() => done())],
  ])('ends %s at once, and is no failure', async (_, look) => {
    const run = start(step(look));
    await pass(0.5);
    run.stop.abort();
    await pass(0);
    expect(run.outcome).toBeInstanceOf(Error);
    expect(run.step()).toMatchObject({ state: 'pending', attempts: 1 });
  });
});
