import { defineConfig } from 'vitest/config';

const mustBeCovered = ['etcd/membership', 'etcd/local', 'etcd/health', 'checks', 'node', 'engine'];

export default defineConfig({
  test: {
    include: ['test/unit/**/*.test.ts'],
    maxWorkers: '100%',
    testTimeout: 60_000,
    coverage: {
      include: ['src/**'],
      reporter: [['text', { skipFull: true }]],
      reportsDirectory: 'build/coverage',
      thresholds: Object.fromEntries(mustBeCovered.map((folder) => [`src/${folder}/**`, { branches: 90 }])),
    },
  },
});
