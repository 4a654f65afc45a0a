import { expect, test } from 'vitest';
import { compareInputs } from '../../../src/steps/artifacts.ts';
import { FakeNode } from '../fakes/node.ts';
import { userData } from '../fakes/user-data.ts';

/** The container's environment as the host makes it from its settings. */
function environment({ proxy, noProxy = [], apiServer, domain = 'cluster.local' }) {
  const exceptions = [...noProxy, 'localhost', '127.0.0.1', apiServer, `.${domain}`].filter(Boolean).join();
  return { ...(proxy && { HTTPS_PROXY: proxy, https_proxy: proxy }), NO_PROXY: exceptions, no_proxy: exceptions };
}

async function isOutdatedAfterRestart(before, after) {
  const { context } = new FakeNode(userData.controlPlane()).prepare();
  const { facts } = await compareInputs({ ...context, env: environment(before) }, {});
  const restarted = { ...context, env: environment(after), state: { ...context.state, ...facts } };
  return (await compareInputs(restarted, {})).isOutdated;
}

const proxy = 'http://proxy:3128';
const ourWrite = { apiServer: '10.0.0.10', domain: 'corp.test' };

test.each([
  ['no proxy', {}],
  ['a proxy', { proxy }],
  ['a proxy with exceptions', { proxy, noProxy: ['.internal.test'] }],
  ["exceptions that repeat the host's", { proxy, noProxy: ['localhost', '127.0.0.1', '10.0.0.10'] }],
])("our own write of the kubelet's settings corrects no input, with %s", async (_, settings) => {
  expect(await isOutdatedAfterRestart(settings, { ...settings, ...ourWrite })).toBe(false);
});

test.each([
  ['a new proxy', {}, { proxy }],
  ['another proxy', { proxy }, { proxy: 'http://other:3128' }],
  ['a dropped proxy', { proxy }, {}],
  ['a new exception', { proxy }, { proxy, noProxy: ['idp.test'] }],
  ['a dropped exception', { proxy, noProxy: ['idp.test'] }, { proxy }],
  [
    'an exception after localhost',
    { proxy, noProxy: ['localhost', '127.0.0.1'] },
    { proxy, noProxy: ['localhost', '127.0.0.1', 'idp.test'] },
  ],
])('%s outdates the manifests', async (_, before, after) => {
  expect(await isOutdatedAfterRestart(before, { ...after, ...ourWrite })).toBe(true);
});
