import { once, setMaxListeners } from 'node:events';
import {
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { execa } from 'execa';
import { afterEach, expect, test, vi } from 'vitest';
import { backup } from '../../../../src/cli/workstation/operations/backup.ts';
import { DiagnosedError, diagnose } from '../../../../src/diagnoses/diagnosis.ts';
import { toFile, toStream } from '../../../../src/workstation/operations/backup/output.ts';
import { readBackup } from '../../../../src/workstation/operations/backup/read.ts';
import { backUp } from '../../../../src/workstation/operations/backup/take.ts';
import { manage, startHealthyCluster } from '../../../mock/healthy.ts';
import { capture, file, folder } from '../../cli/capture.ts';
import { ca, makePair } from '../../fakes/credentials.ts';
import { database, fixture, snapshot } from './backup-fixture.ts';

// The members are TLS servers that speak etcd's gRPC. A machine runs its scripts here, and the survey is left out.

const { survey } = vi.hoisted(() => ({ survey: vi.fn() }));
vi.mock('../../../../src/workstation/operations/site/site.ts', async (original) => ({
  ...(await original()),
  withSite: async (subject, _options, use) => use({ ...survey(subject), subject }),
}));

// As main.ts does.
setMaxListeners(0);

const { signal } = new AbortController();
const pair = await makePair({ issuer: ca, altNames: 'IP:127.0.0.1' });
const newFolder = () => mkdtempSync(join(folder, 'backups-'));
const servers = [];
afterEach(() => {
  for (const server of servers.splice(0)) server.close();
  vi.restoreAllMocks();
});

const varint = (value) => (value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))]);

function message(blob, remaining) {
  const fields = Buffer.from([
    ...(remaining ? [0x10, ...varint(remaining)] : []),
    0x1a,
    ...varint(blob.length),
    ...blob,
  ]);
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(fields.length, 1);
  return Buffer.concat([prefix, fields]);
}

function messagesOf(data, hash = snapshot.subarray(-32)) {
  const starts = Array.from({ length: Math.ceil(data.length / 32_768) }, (_, index) => index * 32_768);
  const parts = starts.map((at) => message(data.subarray(at, at + 32_768), Math.max(0, data.length - at - 32_768)));
  return [...parts, message(hash, 0)];
}

function sends(messages, trailers = { 'grpc-status': '0' }) {
  return (stream) => {
    stream.respond({}, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers(trailers)).end(Buffer.concat(messages));
  };
}

const whole = sends(messagesOf(database));
const hangs = (stream) => stream.write(messagesOf(database)[0]);

async function member(id, { serve = whole, hasQuorum = true, status = {}, isFirewalled = false } = {}) {
  const server = createSecureServer({ ...pair, ca: ca.cert, requestCert: true }).listen(0, '127.0.0.1');
  servers.push(server.on('stream', (stream) => serve(stream.on('error', () => {}))));
  if (isFirewalled) server.once('connection', (socket) => socket.destroy());
  await once(server, 'listening');
  const header = { cluster_id: '9', member_id: String(id) };
  const request = async ({ url, body }) => {
    if (body.linearizable && !hasQuorum) throw new Error('no answer in time');
    const members = [{ ID: String(id), name: `cp-${id}` }];
    const own = { header, leader: '1', version: '3.5.21', dbSize: 5e7, ...status };
    return { status: 200, body: JSON.stringify(url.endsWith('status') ? own : { header, members }) };
  };
  const host = {
    name: `cp-${id}`,
    address: `10.0.0.${id}`,
    relay: (_files, _signal, use) => use({ network: { request }, tls: { ...pair, ca: ca.cert }, signal }),
    run([program, ...args], { input, output }, ended) {
      const child = execa(program, args, { buffer: false, reject: false });
      input.pipe(child.stdin);
      child.stdout.pipe(output, { end: false });
      ended.addEventListener('abort', () => child.stdin.end());
      return child;
    },
  };
  return {
    host,
    clusterCa: ca.cert,
    etcd: { installer: 'kubeadm', clientUrl: `https://127.0.0.1:${server.address().port}` },
  };
}

async function siteOf(...members) {
  const machines = await Promise.all(members.map((options, index) => member(index + 1, options)));
  return {
    subject: { target: { name: 'prod', server: 'https://10.0.0.10:6443' }, machines: [] },
    machines,
    absent: [],
  };
}

async function take(site, into = newFolder(), own = signal) {
  const path = join(into, 'backup.tar');
  const outcome = await backUp(site, toFile(path), { signal: own }).catch((error) => error.diagnosis ?? { error });
  return { ...outcome, path, left: readdirSync(into) };
}

test.each([
  ['direct', {}],
  ['ssh', { isFirewalled: true }],
])('a backup that comes the %s way is whole, private and alone', async (way, options) => {
  const taken = await take(await siteOf(options));
  expect(taken).toMatchObject({ way, left: ['backup.tar'] });
  expect(statSync(taken.path).mode & 0o777).toBe(0o600);
  const { description, open: plain } = await readBackup(taken.path, signal);
  expect(description).toMatchObject({ hadQuorum: true, machines: [{ name: 'cp-1', role: 'control-plane' }] });
  expect((await buffer(plain())).equals(snapshot)).toBe(true);
});

const cutOff = (raftAppliedIndex) => ({ hasQuorum: false, status: { raftAppliedIndex } });
const corrupt = { status: { errors: ['memberID:2 alarm:CORRUPT '] } };

test.each([
  ['a follower rather than the leader', [{}, {}], 'cp-2', true],
  ['the leader rather than a member that is cut off', [{}, cutOff(900)], 'cp-1', true],
  ['neither a corrupt member nor a learner', [{}, corrupt, { status: { isLearner: true } }], 'cp-1', true],
  ['the next member if one fails', [{}, { serve: sends([]) }], 'cp-1', true],
  ['the newest data if there is no quorum', [cutOff(5), cutOff(9), cutOff(7)], 'cp-2', false],
])('it takes %s', async (_, members, from, hadQuorum) => {
  expect((await take(await siteOf(...members))).description).toMatchObject({ from, hadQuorum });
});

test('without a member that serves, there is no survivor', async () => {
  expect(await take(await siteOf({ status: { isLearner: true } }))).toMatchObject({ id: 'no-survivor', left: [] });
});

test.each([
  ['ends early', sends(messagesOf(database).slice(0, -1)), /and had announced/],
  ['has another hash', sends(messagesOf(database, Buffer.alloc(32))), /does not match its hash/],
  ['ends with an error', sends(messagesOf(database), { 'grpc-status': '7', 'grpc-message': 'denied' }), /denied/],
  ['is reset', (stream) => stream.close(2), /INTERNAL_ERROR/],
])('a stream that %s leaves no file', async (_, serve, seen) => {
  const outcome = await take(await siteOf({ serve }));
  expect(outcome).toMatchObject({ id: 'snapshot-failed', seen: expect.stringMatching(seen), left: [] });
});

test('until it is whole a backup has no name, and Ctrl-C leaves nothing', async () => {
  const [into, interruption] = [newFolder(), new AbortController()];
  let meanwhile: string[] = [];
  const serve = (stream) => {
    hangs(stream);
    meanwhile = readdirSync(into);
    interruption.abort();
  };
  expect(await take(await siteOf({ serve }), into, interruption.signal)).toMatchObject({ left: [] });
  expect(meanwhile).toEqual([expect.stringMatching(/^\.bootstrapctl-\w+\.part$/)]);
});

test('a full disk leaves nothing, and no other member is asked', async () => {
  const handle = await open(fixture);
  vi.spyOn(Object.getPrototypeOf(handle), 'writeFile').mockRejectedValue(new Error('ENOSPC: no space left on device'));
  await handle.close();
  const serve = vi.fn(whole);
  const outcome = await take(await siteOf({ serve }, { serve }));
  expect(outcome).toMatchObject({ id: 'backup-not-written', seen: expect.stringMatching(/no space/), left: [] });
  expect(serve).toHaveBeenCalledOnce();
});

test('a file that takes the name meanwhile is not replaced', async () => {
  const into = newFolder();
  const serve = (stream) => {
    writeFileSync(join(into, 'backup.tar'), 'older');
    whole(stream);
  };
  const { id, path, left } = await take(await siteOf({ serve }), into);
  expect([id, readFileSync(path, 'utf8'), left]).toEqual(['backup-not-written', 'older', ['backup.tar']]);
});

test('only the old part of a backup that was killed is removed', async () => {
  const into = newFolder();
  const [killed, running, other] = ['.bootstrapctl-0123456789ab.part', '.bootstrapctl-ba9876543210.part', 'a.part'];
  for (const name of [killed, running, other]) writeFileSync(join(into, name), '');
  for (const name of [killed, other]) utimesSync(join(into, name), 0, 0);
  expect((await take(await siteOf({}), into)).left).toEqual([running, other, 'backup.tar']);
});

test('a pipe that has had bytes gets no second try, and what it got is not a backup', async () => {
  const pipe = new PassThrough();
  const received = buffer(pipe);
  const serve = vi.fn(sends(messagesOf(Buffer.concat([database, Buffer.alloc(2 ** 21)]))));
  await expect(backUp(await siteOf({ serve }, { serve }), toStream(pipe, signal), { signal })).rejects.toThrow(/hash/);
  pipe.end();
  expect(serve).toHaveBeenCalledOnce();
  await expect(readBackup(file(await received), signal)).rejects.toThrow(/backup-damaged.*cut short/);
});

/** A management cluster of `prod`, itself, and of `edge`, whose machines do not answer. */
async function command(members = [{}]) {
  const [prod, edge] = await Promise.all(['prod', 'edge'].map((name) => startHealthyCluster({ name })));
  for (const cluster of [prod, edge]) manage(prod.server, cluster);
  servers.push(prod.server, edge.server);
  const { machines } = await siteOf(...members);
  survey.mockImplementation(({ target }) => {
    if (target.name === 'edge') throw new DiagnosedError(diagnose('no-machine-reached', 'Silence.'));
    return { machines, absent: [] };
  });
  const kubeconfig = file(prod.server.kubeconfig('prod-admin@prod'));
  return (destination, options) => capture(() => backup(destination, { kubeconfig, ...options }));
}

test('a folder gets a new dated name each time, and --quiet prints nothing', async () => {
  const [run, into] = [await command(), newFolder()];
  expect((await run(into)).stdout).toMatch(/^prod-admin@prod: wrote 0 MB from cp-1 to .*\/prod-\d{8}T\d{6}Z\.tar\n$/);
  expect(await run(into, { quiet: true })).toMatchObject({ code: 0, stdout: '', stderr: '' });
  const [first, second] = readdirSync(into);
  const { description } = await readBackup(join(into, second), signal);
  expect([first < second, description.kubernetesVersion, description.machines.length]).toEqual([
    true,
    expect.stringMatching(/^v1\./),
    7,
  ]);
});

test('--all-clusters goes on after a cluster that fails, and exits with 1', async () => {
  const [run, into] = [await command(), newFolder()];
  const { code, stdout } = await run(into, { allClusters: true, json: true });
  const outcomes = JSON.parse(stdout).clusters.map(({ cluster, outcome }) => `${cluster} ${outcome}`);
  expect([code, outcomes.sort(), readdirSync(into).length]).toEqual([1, ['edge failed', 'prod succeeded'], 1]);
});

test('without a quorum the file is kept, and the exit code says so', async () => {
  const path = join(newFolder(), 'prod.tar');
  const { code, stderr } = await (await command([cutOff(5)]))(path, { quiet: true });
  expect([code, stderr, existsSync(path)]).toEqual([1, expect.stringContaining('[backup-may-be-stale]'), true]);
});

test('--dry-run asks for no snapshot and writes nothing', async () => {
  const [serve, into] = [vi.fn(whole), newFolder()];
  const { code, stdout } = await (await command([{ serve }]))(into, { dryRun: true });
  expect([code, readdirSync(into), serve.mock.calls]).toEqual([0, [], []]);
  expect(stdout).toContain('would write 50 MB from cp-1');
});

test('a destination that cannot be used is refused before any machine is asked', async () => {
  const [run, into] = [await command(), newFolder()];
  symlinkSync('elsewhere', join(into, 'link'));
  survey.mockClear();
  for (const path of [fixture, join(into, 'link'), `${into}/new/`, `${into}/new/a.tar`, `${fixture}/a.tar`]) {
    expect(await run(path)).toMatchObject({ code: 1, stderr: expect.stringContaining('[backup-not-written]') });
  }
  expect((await run(join(into, 'a.tar'), { allClusters: true })).code).toBe(1);
  for (const options of [{ json: true }, { allClusters: true }]) expect((await run('-', options)).code).toBe(2);
  process.stdout.isTTY = true;
  const atTerminal = await run('-').finally(() => Object.assign(process.stdout, { isTTY: undefined }));
  expect([atTerminal.code, atTerminal.stdout, survey.mock.calls]).toEqual([2, '', []]);
});
