import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { PROJECT_ROOT } from '../../scripts/image/bundle.ts';
import { condaTool } from '../lab/parts/conda-tools.ts';
import type { Workstation } from '../lab/registry/workstation.ts';
import type { LoopbackRegistry } from './loopback-registry.ts';

interface Named {
  name: string;
  version: string;
}

const label = ({ name, version }: Named) => `${name} ${version}`;
const sbomFile = ({ layer }: Workstation) => layer.replace(/\.tar\.gz$/, '.cdx.json');

export async function checkScanner(workstation: Workstation, registry: LoopbackRegistry, image: string) {
  const variables = ['SYFT_CHECK_FOR_APP_UPDATE=false', `SSL_CERT_DIR=${registry.certFolder}`];
  const syft = join(await condaTool('syft'), 'syft');
  const { stdout } = await workstation.run([...variables, syft, `registry:${image}`, '--output', 'syft-json']);
  const found = JSON.parse(stdout).artifacts.map(label);
  const { components, metadata } = JSON.parse(await readFile(sbomFile(workstation), 'utf8'));
  const listed: string[] = [metadata.component, ...components].map(label);

  for (const name of ['node', 'openssl', 'glibc', 'sqlite', 'zod']) {
    assert.ok(
      listed.some((one) => one.startsWith(`${name} `)),
      `the SBOM lacks ${name}`,
    );
  }
  assert.deepEqual(
    listed.filter((one) => !found.includes(one)),
    [],
  );
  return `${listed.length} packages`;
}

export async function checkSignature(workstation: Workstation, registry: LoopbackRegistry, image: string) {
  const page = await readFile(join(PROJECT_ROOT, 'docs/security.md'), 'utf8');
  const [, commands = ''] = /^## Sign and verify$.*?```sh\n(.*?)```/ms.exec(page) ?? [];
  const verify = commands.split('\n').find((line) => line.startsWith('cosign verify '));
  assert.ok(verify, 'docs/security.md has no cosign verify');

  const path = [await condaTool('cosign'), await condaTool('crane'), '/usr/bin', '/bin'].join(':');
  // The manual's flags keep cosign away from Sigstore's servers. If they did not, it would meet a closed port here.
  const closed = 'HTTPS_PROXY=http://127.0.0.1:1';
  const variables = [`PATH=${path}`, closed, `SSL_CERT_DIR=${registry.certFolder}`, 'COSIGN_PASSWORD=for-this-check'];
  const shell = (script: string, reject = true) =>
    workstation.run([...variables, `IMAGE=${image}`, `SBOM=${sbomFile(workstation)}`, 'sh', '-ec', script], { reject });

  await shell(commands);
  const otherKey = `rm cosign.key cosign.pub; cosign generate-key-pair; SIGNED=$IMAGE; ${verify}`;
  const refused = await shell(otherKey, false);
  assert.notEqual(refused.exitCode, 0, 'another key verified the image');
  assert.match(refused.stderr, /no matching|signature/i);
}
