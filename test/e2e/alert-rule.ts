import assert from 'node:assert/strict';
import { join } from 'node:path';
import { execa } from 'execa';
import { scenario } from '../lab/index.ts';
import { promtool } from '../lab/parts/debian.ts';

export default scenario({ about: "the Prometheus rule passes promtool's unit test" }, async () => {
  const { stdout } = await execa(await promtool(), ['test', 'rules', join(import.meta.dirname, 'alert-rule.yaml')]);
  assert.match(stdout, /SUCCESS/);
});
