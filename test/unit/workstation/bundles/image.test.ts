import { expect, test } from 'vitest';
import { assertUsableImage, isStock } from '../../../../src/workstation/bundles/image.ts';

const digest = `@sha256:${'a'.repeat(64)}`;
const use = (image) => () => assertUsableImage('1.34', image);

test.each([
  'v0.1.0',
  '1.2.3',
  'v1.10.0',
  'v0.1.33',
  '2.1.30',
  'v0-1-33',
  '2026-1-30',
  '2026.1.30',
  'latest',
  'v1.34',
  '1.25.0-k8s-1.34',
  'v1-34-14-eks-a-112-1.2.3',
  'v1-34-21-eks-a-v0.0.0-dev-build.1',
  `1.34${digest}`,
])('the tag %s serves 1.34', (tag) => {
  expect(use(`r.example.com:5000/team/boot:${tag}`)).not.toThrow();
});

test.each([
  'v1-33-23-eks-a-112',
  'v1-33-23-eks-a-112-1.34.0',
  '1.33',
  'v1.35.2',
  'v0.1.0-1.33',
  'v0.1.0-1-33',
  'r5-1.33',
  'k8s1.33',
  'k8s_1_29',
  `v1.33${digest}`,
])('the tag %s names another minor', (tag) => {
  expect(use(`r.example.com/boot:${tag}`)).toThrow('bundles-image-other-minor');
});

test.each([`r.example.com/boot${digest}`, 'localhost/boot:v1', '[fd00::1]:5000/boot:v1'])('%s is usable', (image) => {
  expect(use(image)).not.toThrow();
});

test.each([
  ['r.example.com:5000/boot', 'no tag'],
  ['boot:v1', 'no registry'],
  ['team/boot:v1', 'no registry'],
  ['https://r.example.com/boot:v1', 'not a valid'],
  ['r.example.com/Boot:v1', 'not a valid'],
  ['r.example.com/boot:v1\nkind: x', 'not a valid'],
  ['r.example.com/boot@sha256:abc', 'not a valid'],
  ...['1.34', '20260130', '1234e56', 'on', 'null'].map((tag) => [`r.example.com/boot:${tag}`, 'not a string']),
])('%j is refused: %s', (image, cause) => {
  expect(use(image)).toThrow(cause);
});

test('a login in the reference is not repeated', () => {
  expect(use('me:hunter2@r.example.com/boot:v1')).toThrow(/^(?!.*hunter2).*no login/);
});

test.each([
  ['r.example.com/eks-anywhere/bottlerocket-bootstrap:v1-34-14-eks-a-112', true],
  [`mirror.example.com:443/bottlerocket-bootstrap:v1-34-14-eks-a-112${digest}`, true],
  ['r.example.com/dev/bottlerocket-bootstrap:v1-34-21-eks-a-v0.0.0-dev-build.1', true],
  [`r.example.com/eks-anywhere/bottlerocket-bootstrap${digest}`, true],
  ['r.example.com/eks-anywhere/bottlerocket-bootstrap:v1-34-14-eks-a-112-bootstrapctl', false],
  ['r.example.com/eks-anywhere/bottlerocket-bootstrap:v1-34-14-eks-a-112-stock', true],
  ['r.example.com/bootstrapctl:v1-34-14-eks-a-112', false],
])('%s is stock: %s', (image, expected) => {
  expect(isStock(image)).toBe(expected);
});
