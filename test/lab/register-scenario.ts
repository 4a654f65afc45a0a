import { basename } from 'node:path';
import { expect, inject, test } from 'vitest';
import { type LabFlags, labOptionsFrom } from './flags.ts';
import { allLabsClosed, runScenario, type Scenario } from './scenario.ts';

// vitest runs this before each file of test/e2e. It makes a test of the scenario that the file exports.

declare module 'vitest' {
  interface ProvidedContext {
    labFlags?: LabFlags;
    /** The Kubernetes version, in a run of the matrix. */
    matrixKube?: string;
  }
}

const DEFAULT_TIMEOUT_MINUTES = 15;
const CLOSE_TIMEOUT_MS = 120_000;

const file = expect.getState().testPath ?? '';
const scenario: Scenario = (await import(file)).default;
const matrixKube = inject('matrixKube');
const flags = { ...inject('labFlags'), ...(matrixKube && { kube: matrixKube }) };
const label = [basename(file, '.ts'), matrixKube].filter(Boolean).join('-');
const timeout = (scenario.timeoutMinutes ?? DEFAULT_TIMEOUT_MINUTES) * 60_000;

test(label, { timeout }, async ({ skip, signal, onTestFinished }) => {
  if (scenario.skip) skip(scenario.skip);
  // A timeout aborts the signal and ends the test at once. The labs then still have to save their logs and close.
  onTestFinished(allLabsClosed, CLOSE_TIMEOUT_MS);

  const began = Date.now();
  const log = (line: string) => {
    const seconds = ((Date.now() - began) / 1000).toFixed(1);
    console.log(`  ${label} ${seconds.padStart(5)} s  ${line}`);
  };
  log(scenario.about);
  await runScenario(label, scenario, { ...labOptionsFrom(flags), log, signal });
});
