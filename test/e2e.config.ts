import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    root: join(import.meta.dirname, '..'),
    include: ['test/e2e/*.ts'],
    setupFiles: ['test/lab/register-scenario.ts'],
    // Each scenario gets a process that ends with it, so nothing of a timed-out scenario goes on.
    pool: 'forks',
    isolate: true,
    maxWorkers: 1,
    // Progress lines must appear as they are written.
    disableConsoleIntercept: true,
    reporters: [['verbose', { summary: false }]],
  },
});
