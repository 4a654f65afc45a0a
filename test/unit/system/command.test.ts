import { pino } from 'pino';
import { describe, expect, test, vi } from 'vitest';
import { explainingLines, runCommand } from '../../../src/system/command.ts';
import { FileReader } from '../../../src/system/files.ts';
import { scope } from './scratch.ts';

const failureOf = (...call) => runCommand(...call).then(expect.unreachable, (error) => error);

function recorder() {
  const lines = [];
  return { lines, log: { info: (line) => lines.push(line), debug: (line) => lines.push(line) } };
}

test('returns standard output; arguments reach the program as they are', async () => {
  expect(await runCommand('echo', ['$HOME; *'], scope)).toBe('$HOME; *');
  expect(await runCommand('cat', [], { ...scope, input: 'given' })).toBe('given');
});

test.each([false, true])('a failure names the command, the exit code and the cause (quiet: %s)', async (quiet) => {
  const error = await failureOf('sh', [], { ...scope, quiet, input: 'echo "error: no disk" >&2; exit 3' });
  expect(error).toMatchObject({ exitCode: 3, message: '`sh` exited with code 3\nerror: no disk' });
});

test('says so when the program is missing, or was killed', async () => {
  expect((await failureOf('/no/such', [], scope)).message).toBe('`/no/such` could not be started (ENOENT)');
  expect((await failureOf('sh', [], { ...scope, input: 'kill -9 $$' })).message).toBe('`sh` was killed by SIGKILL');
});

test('neither the log nor the error holds a token', async () => {
  const { lines, log } = recorder();
  const error = await failureOf('sh', ['-c', 'echo error $0; exit 1', 'abcdef.0123456789abcdef'], { ...scope, log });
  expect(lines).toContain('error abcdef.[redacted]');
  expect([error.message, ...error.output, ...lines].join()).not.toContain('0123456789abcdef');
});

test('a quiet command is logged once, and its answer never', async () => {
  const lines = [];
  const log = pino({ level: 'debug' }, { write: (line) => lines.push(JSON.parse(line).msg) });
  for (const input of ['private', 'private too']) await runCommand('cat', [], { ...scope, log, input, quiet: true });
  expect(lines).toEqual(['asked cat']);
});

test('an abort leaves no process, not even a child that ignores SIGTERM', async () => {
  const { lines, log } = recorder();
  const stop = new AbortController();
  const failure = failureOf('sh', [], { signal: stop.signal, log, input: 'trap "" TERM; sleep 60 & echo $$ $!; wait' });
  await vi.waitUntil(() => lines[1], 10_000);
  // A zombie has no command line.
  const alive = () => lines[1].split(' ').filter((pid) => new FileReader().text(`/proc/${pid}/cmdline`));
  await vi.waitUntil(() => alive().length === 2, 10_000);
  stop.abort();
  expect((await failure).message).toContain('had not ended and was stopped');
  expect(alive()).toEqual([]);
});

describe('the explaining lines', () => {
  const klog = (text, second = 1) => `I1225 06:00:0${second}.000000     812 etcd.go:622] ${text}`;

  test("are kubeadm's error, without its log and its stack", () => {
    const output = [
      klog('Promoting a learner'),
      '[etcd] Announced new etcd member joining to the existing etcd cluster',
      'etcdserver: can only promote a learner member',
      'error creating local etcd static pod manifest file',
      'k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow.(*Runner).Run.func1',
      '\tk8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow/runner.go:261',
      'runtime.goexit',
      '\truntime/asm_amd64.s:1700',
    ];
    expect(explainingLines(output)).toEqual(output.slice(2, 4));
  });

  test('keep the indented items of a list of errors', () => {
    const output = ['error: some fatal errors occurred:', '\t[ERROR Port-2379]: Port 2379 is in use'];
    expect(explainingLines(output)).toEqual(output);
  });

  test('of a program that hung are its latest distinct retries', () => {
    const output = [klog('starting'), ...[2, 3, 4].map((second) => klog('Retrying: refused', second))];
    expect(explainingLines(output)).toEqual(['starting', 'Retrying: refused']);
  });

  test("leave out the etcd client's retries, unless there is nothing else", () => {
    const error = 'rpc error: code = Unavailable desc = etcdserver: no leader';
    const retries = [1, 2, 3].map((ts) => JSON.stringify({ level: 'warn', ts, logger: 'etcd-client', error }));
    expect(explainingLines([...retries, 'error: it gave up'])).toEqual(['error: it gave up']);
    expect(explainingLines(retries)).toEqual([error]);
  });

  test('are few and short', () => {
    const lines = explainingLines(Array.from({ length: 99 }, (_, n) => `error ${n} ${'x'.repeat(9999)}`));
    expect(lines.at(-1)).toMatch(/^error 98 /);
    expect(lines.join().length).toBeLessThan(3000);
  });
});

test('a long error keeps its end, where Go puts the cause', () => {
  const [line] = explainingLines([`error execution phase: ${'wrapped: '.repeat(100)}x509: certificate has expired`]);
  expect(line).toMatch(/^error execution phase.{100,500}certificate has expired$/);
});
