import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { assertReady, call, get } from '../../../src/kubernetes/api.ts';
import { bindingRefusalIn, diagnoseAnswer, diagnoseConnection } from '../../../src/kubernetes/failures.ts';
import { ranOutOfTime } from '../../../src/system/errors.ts';
import { createNetwork } from '../../../src/system/network/network.ts';
import { commandOf } from '../diagnoses/command-of.ts';
import { makePair } from '../fakes/credentials.ts';
import { makePki, serve } from '../system/https-server.ts';
import { scope } from '../system/scratch.ts';

const tls = await makePki();
const day = 86_400_000;
const expired = await makePair({ notBefore: new Date(Date.now() - 2 * day), notAfter: new Date(Date.now() - day) });
const apiAt = (server) => ({ server, tls, network: createNetwork(), signal: scope.signal });
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `https://127.0.0.1:${server.address().port}`;
}

describe('a handshake that stalls', () => {
  const ask = (url) => failureOf(call(apiAt(url), '/', { timeout: 3000 }));

  test('is blamed on the MTU if small packets get through', async () => {
    const { url } = await serve(tls, () => [200, {}]);
    const lossy = createServer((client) => {
      const server = connect(new URL(url).port, '127.0.0.1');
      const forward = (from, to) =>
        from
          .on('error', () => {})
          .on('close', () => to.destroy())
          .on('data', (bytes) => bytes.length < 100 && to.write(bytes));
      forward(client, server);
      forward(server, client);
    });
    const error = await ask(await listen(lossy));
    expect([error.diagnosis.id, ranOutOfTime(error)]).toEqual(['mtu-too-large', false]);
  });

  test('proves nothing if the server answers nothing at all', async () => {
    const error = await ask(await listen(createServer((client) => client.on('error', () => {}).resume())));
    expect([error.diagnosis.id, ranOutOfTime(error)]).toEqual(['endpoint-unreachable', true]);
  });
});

test('another server at the endpoint is named as that', async () => {
  const plain = await listen(createHttpServer());
  const { url } = await serve(tls, ({ path }) => [path === '/readyz' ? 404 : 200]);
  const failures = [call(apiAt(plain), '/'), assertReady(apiAt(url)), get(apiAt(url), '/version', z.object({}))];
  const errors = await Promise.all(failures.map(failureOf));
  expect(errors.map(({ diagnosis }) => diagnosis.id)).toEqual(Array(3).fill('endpoint-not-kubernetes'));
});

test("a name that the server's certificate lacks is not blamed on the CA", async () => {
  const { url } = await serve(tls, () => [200, {}]);
  const { diagnosis } = await failureOf(call(apiAt(url.replace('127.0.0.1', 'localhost')), '/'));
  expect(diagnosis.id).toBe('endpoint-not-in-certificate');
});

test.each([
  ['ENOTFOUND', /^endpoint-name-unresolved/],
  ['ECONNREFUSED', /^endpoint-unreachable .*nothing listens/],
  ['ECONNRESET', /^endpoint-unreachable .*no healthy API server/],
  ['EHOSTUNREACH', /^endpoint-unreachable .*kube-vip/],
  ['ENETUNREACH', /^endpoint-unreachable .*no route/],
  ['ERR_SSL_SSLV3_ALERT_BAD_CERTIFICATE', /^credentials-rejected/],
])('%s has its own cure', (code, expected) => {
  const { id, cure } = diagnoseConnection('server', Object.assign(new Error(code), { code }));
  expect(`${id} ${cure}`).toMatch(expected);
});

const anonymous = { tls: 'unverified' };
const clusterInfo = 'configmaps "cluster-info" is forbidden: User "system:anonymous" cannot get resource "configmaps"';

test.each([
  [anonymous, 401, 'Unauthorized', 'anonymous-auth-disabled'],
  [anonymous, 403, clusterInfo, 'binding-missing'],
  [{ tls }, 403, clusterInfo, 'credentials-rejected'],
  [{ tls }, 401, 'Unauthorized', 'credentials-rejected'],
  [{ tls: expired }, 401, 'Unauthorized', 'certificate-expired'],
  [{ tls }, 403, 'User "system:node:a" cannot list resource "pods"', 'permission-denied'],
  [{ tls }, 403, undefined, 'endpoint-not-kubernetes'],
  [{ tls }, 422, 'invalid', 'cluster-refused'],
  [{ tls }, 429, 'Too many requests', 'endpoint-unreachable'],
])('answer %# is named', (caller, status, message, id) => {
  expect(diagnoseAnswer(caller, '/', { status, body: JSON.stringify({ message }) }).id).toBe(id);
});

test.each([
  ['nodes "a" is forbidden: User "system:bootstrap:abcdef" cannot get resource "nodes" in API', 'kubeadm:get-nodes'],
  ['configmaps \\"kubeadm-config\\" is forbidden: User \\"system:node:a\\" cannot get', 'kubeadm:nodes-kubeadm-config'],
  ['configmaps "kubelet-config" is forbidden: User "system:bootstrap:abcdef" cannot get', 'kubeadm:kubelet-config'],
  [
    'User "system:bootstrap:abcdef" cannot create resource "certificatesigningrequests" in API',
    'kubeadm:kubelet-bootstrap',
  ],
  ['nodes "a" is forbidden: User "kubernetes-admin" cannot patch resource "nodes"', 'kubeadm:cluster-admins'],
])('%s needs %s', (text, name) => {
  expect(commandOf(bindingRefusalIn(text))).toContain(`binding ${name} `);
});
