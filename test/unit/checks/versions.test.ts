import { expect, test } from 'vitest';
import { judgeVersions } from '../../../src/checks/versions.ts';

function judge(role, kubeadm, kubelet, config, cluster, apiVersion) {
  const version = (minor) => minor && `v1.${minor}.2-eks-1-${minor}-9`;
  const minors = Object.entries({ kubeadm, kubelet, config, cluster }).map(([name, minor]) => [name, version(minor)]);
  return judgeVersions({ controlPlane: role === 'control plane', apiVersion, ...Object.fromEntries(minors) }).problem;
}

test.each([
  ['control plane', 34, 34, 34, 34],
  ['control plane', 34, 34, 34, 33],
  ['worker', 31, 31, 34, 34],
  ['worker', 33, 33, 34, 33],
  ['worker', 34, undefined, undefined, undefined],
])('a %s with kubeadm %s and kubelet %s fits config %s on cluster %s', (...versions) => {
  expect(judge(...versions)).toBeUndefined();
});

test.each([
  ['control plane', 33, 34, 34, 34, /^Change the image.*1\.34/],
  ['control plane', 36, 34, 34, 34, /^Change the image.*1\.34/],
  ['control plane', 34, 35, 34, 34, /^Change the host.*1\.34/],
  ['control plane', 34, 34, 34, 32, /^Change the config.*1\.32 or 1\.33/],
  ['worker', 34, 30, 34, 34, /^Change the host.*1\.34/],
  ['worker', 30, 34, 34, 34, /^Change the image.*1\.34/],
])('a %s with kubeadm %s and kubelet %s does not fit config %s on cluster %s', (role, ...row) => {
  const minors = row.slice(0, 4);
  const problem = judge(role, ...minors);
  expect(problem).toMatchObject({ id: 'version-skew', cure: expect.stringMatching(row[4]) });
  expect(problem.seen.match(/(?<=v1\.)\d+/g).map(Number)).toEqual(minors);
});

test('a v1beta4 config needs kubeadm 1.31', () => {
  expect(judge('worker', 30, 30, 30, 30, 'kubeadm.k8s.io/v1beta4').cure).toContain('v1beta4');
  expect(judge('worker', 31, 31, 31, 31, 'kubeadm.k8s.io/v1beta4')).toBeUndefined();
});
