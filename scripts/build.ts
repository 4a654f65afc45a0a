import { rm } from 'node:fs/promises';
import { build } from 'esbuild';

await rm('dist', { recursive: true, force: true });
await build({
  entryPoints: ['src/main.ts'],
  outdir: 'dist',
  bundle: true,
  // Each command loads only its own chunk, which keeps `status` quick.
  splitting: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  // The CommonJS dependencies require Node's own modules.
  banner: {
    js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
  },
});
