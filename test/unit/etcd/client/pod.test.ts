import { expect, test } from 'vitest';
import {
  isPullPod,
  isRealManifest,
  pullPod,
  renderedManifest,
  storedManifest,
} from '../../../../src/bottlerocket/static-pods.ts';
import { listsExactly, parseEtcdManifest } from '../../../../src/etcd/client/pod.ts';

const [a, b] = ['https://10.0.0.1:2380', 'https://[fd00::2]:2380'];
const pod = (container) =>
  JSON.stringify({ metadata: { name: 'etcd' }, spec: { containers: [{ image: 'etcd', ...container }] } });
const byFlags = pod({ command: ['etcd', `--initial-advertise-peer-urls=${b}`, `--initial-cluster=a=${a},b=${b}`] });
const byVariables = pod({
  env: [
    { name: 'ETCD_INITIAL_ADVERTISE_PEER_URLS', value: b },
    { name: 'ETCD_INITIAL_CLUSTER', value: `a=${a},b=${b}` },
  ],
});

test.each([
  ['kubeadm', byFlags],
  ['etcdadm', byVariables],
])("%s's manifest fits only the very members that it lists", (_, text) => {
  const manifest = parseEtcdManifest(text);
  const fits = (...urls) =>
    listsExactly(
      manifest,
      urls.map((url) => ({ peerUrls: [url] })),
    );
  expect(manifest.peerUrl).toBe(b);
  expect([fits(b, a), fits(b), fits(a, b, 'https://10.0.0.3:2380')]).toEqual([true, false, false]);
});

test('only our pull pod may be overwritten; a manifest that does not parse may not', () => {
  const texts = [byFlags, '{ torn', pullPod('etcd', ['etcd:1']), undefined];
  expect(texts.map(isRealManifest)).toEqual([true, true, false, false]);
});

test("the first release's pull pod is read as one of ours, from the settings and from the rendered file", () => {
  const old = pullPod('etcd', ['etcd:1']).replace('image-pull', 'etcd-pull');
  const stored = storedManifest({ 'static-pods': { etcd: { manifest: btoa(old) } } }, 'etcd');
  const rendered = renderedManifest({ text: () => old }, 'etcd');
  expect([stored, rendered].map(isPullPod)).toEqual([true, true]);
});

test("one image's pull pod is no proof for another", () => {
  const nameOf = (image) => JSON.parse(pullPod('etcd', [image])).metadata.name;
  expect(nameOf('etcd:1')).not.toBe(nameOf('etcd:2'));
});
