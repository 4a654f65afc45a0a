import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { bundleProgram } from '../../../scripts/image/bundle.ts';
import { inTemporaryFolder } from '../../../scripts/image/tools.ts';

const dependency = (folder: string, name: string, code = '') => ({
  [`${folder}/package.json`]: JSON.stringify({ name, version: '1.0.0', license: 'MIT' }),
  [`${folder}/index.js`]: `${code}; console.log('${name}');`,
});

const noticesFor = (files: Record<string, string>) =>
  inTemporaryFolder(async (root) => {
    for (const [path, text] of Object.entries(files)) {
      await mkdir(dirname(join(root, path)), { recursive: true });
      await writeFile(join(root, path), text);
    }
    await bundleProgram(join(root, 'out'), root);
    return readFile(join(root, 'out/THIRD-PARTY-LICENSES'), 'utf8');
  });

test('collects the licences of scoped, nested and lazily loaded packages, and of no others', async () => {
  const notices = await noticesFor({
    'src/main.ts': "await import('@scope/outer');",
    ...dependency('node_modules/@scope/outer', '@scope/outer', "import 'inner'"),
    'node_modules/@scope/outer/LICENSE.md': 'outer terms',
    ...dependency('node_modules/@scope/outer/node_modules/inner', 'inner'),
    'node_modules/@scope/outer/node_modules/inner/license': 'inner terms',
    ...dependency('node_modules/unused', 'unused'),
  });
  expect(notices).toBe('==== @scope/outer 1.0.0 (MIT)\n\nouter terms\n\n==== inner 1.0.0 (MIT)\n\ninner terms\n');
});

test('refuses to bundle a package without a licence text', async () => {
  const files = { 'src/main.ts': "import 'bare';", ...dependency('node_modules/bare', 'bare') };
  await expect(noticesFor(files)).rejects.toThrow('bare 1.0.0 is bundled but has no licence file');
});
