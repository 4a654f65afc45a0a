import assert from 'node:assert/strict';
import { chmod, cp, lstat, mkdir, readdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import pins from '../../container/node-packages.json' with { type: 'json' };
import packageJson from '../../package.json' with { type: 'json' };
import { buildImage } from '../../scripts/image/build.ts';
import { storageFlags } from '../../scripts/image/builders.ts';
import { PROJECT_ROOT } from '../../scripts/image/bundle.ts';
import { NODE_HOME } from '../../scripts/image/node-runtime.ts';
import { inTemporaryFolder, runTool } from '../../scripts/image/tools.ts';
import { layerFileName } from '../../src/workstation/adopt/layer.ts';
import { check, copyProject, reportTally } from './checks.ts';

const MAX_LAYER_BYTES = 46_000_000;

interface Blob {
  digest: string;
  size: number;
}

/** Reads the one image in an OCI layout. */
async function readImage(layout: string) {
  const path = ({ digest }: Blob) => join(layout, 'blobs', digest.replace(':', '/'));
  const json = async (file: string) => JSON.parse(await readFile(file, 'utf8'));
  const manifest = await json(path((await json(join(layout, 'index.json'))).manifests[0]));
  const layers: Blob[] = manifest.layers;
  const top = layers.at(-1);
  assert.ok(top);
  return { layers, top, topFile: path(top), config: (await json(path(manifest.config))).config };
}

/** Builds from a new copy of the project, with an empty cache, under the given umask. */
async function buildAfresh(folder: string, umask: number, project: string): Promise<string> {
  const [checkout, layout] = [join(folder, 'checkout'), join(folder, 'layout')];
  const previous = process.umask(umask);
  try {
    await cp(project, checkout, { recursive: true });
    await execa`chmod -R ${`a-x+X,go${umask === 0 ? '+rw' : '='}`} ${checkout}`;
    await chmod(join(checkout, 'container/bootstrapctl'), 0o777 & ~umask);
    await symlink(join(PROJECT_ROOT, 'node_modules'), join(checkout, 'node_modules'));
    const flags = ['--base', 'scratch', '--image', 'empty', '--storage', folder, '--output', `oci:${layout}`];
    const options = { cwd: checkout, env: { BOOTSTRAPCTL_CACHE: join(folder, 'cache') } };
    await execa(process.execPath, ['--import', 'tsx', 'scripts/image.ts', ...flags], options);
    await execa(process.execPath, ['--import', 'tsx', 'scripts/layer.ts', '--output', join(folder, 'layer')], options);
    return layout;
  } finally {
    process.umask(previous);
  }
}

/** Runs a command in an unpacked image, with its own mounts and a network of loopback only. */
async function runIn(root: string, command: string[]): Promise<string> {
  await mkdir(join(root, 'proc'), { recursive: true });
  const enter = 'ip link set lo up && mount -t proc proc "$0/proc" && exec chroot "$0" "$@"';
  return runTool(`run ${command[0]}`, 'unshare', ['--net', '--mount', 'sh', '-c', enter, root, ...command]);
}

async function checkEmptyBase(work: string): Promise<void> {
  const [project, root] = [join(work, 'project'), join(work, 'root')];
  await copyProject(project);
  const image = await readImage(await buildAfresh(join(work, 'first'), 0o000, project));
  await mkdir(root);
  await execa`tar --extract --file ${image.topFile} --directory ${root}`;

  await check('the layer is at most 46 MB compressed', async () => {
    assert.ok(image.top.size <= MAX_LAYER_BYTES, `it is ${image.top.size} bytes`);
    return `${(image.top.size / 1e6).toFixed(1)} MB`;
  });
  await check('another path, time, umask and cache give the same layer', async () => {
    const again = await readImage(await buildAfresh(join(work, 'second/elsewhere'), 0o077, project));
    assert.equal(again.top.digest, image.top.digest);
    return image.top.digest;
  });
  await check('they also give the same files from make layer, with a true checksum', async () => {
    await execa`diff --recursive ${join(work, 'first/layer')} ${join(work, 'second/elsewhere/layer')}`;
    await execa({ cwd: join(work, 'first/layer') })`sha256sum --check ${layerFileName}.sha256`;
  });
  await check('the layer adds only its own folder and the launcher', async () => {
    const paths = await readdir(root, { recursive: true });
    const outside = paths.filter((path) => !path.startsWith('opt/bootstrapctl')).sort();
    assert.deepEqual(outside, ['opt', 'usr', 'usr/local', 'usr/local/bin', 'usr/local/bin/bootstrapctl']);
  });
  await check('the image has OCI labels', async () => {
    assert.equal(image.config.Labels['org.opencontainers.image.version'], packageJson.version);
    assert.equal(image.config.Labels['org.opencontainers.image.licenses'], packageJson.license);
    assert.equal(image.config.Labels['org.opencontainers.image.base.name'], 'scratch');
  });
  await check('everything bundled has its licence', async () => {
    const read = (path: string) => readFile(join(root, 'opt/bootstrapctl', path), 'utf8');
    assert.match(await read('LICENSE'), /Apache License/);
    assert.match(await read('program/THIRD-PARTY-LICENSES'), /^==== commander /m);
    assert.match(await read('node/licenses/libgcc/GPL-3.0'), /GENERAL PUBLIC LICENSE\s+Version 3/);
    assert.match(await read('node/licenses/sysroot_linux-64/glibc/COPYING.LIB'), /LESSER GENERAL PUBLIC/);
    const withText = await readdir(join(root, NODE_HOME, 'licenses'));
    const names = Object.keys(pins.shipped).map((spec) => spec.replace(/=.*/, ''));
    assert.deepEqual(
      names.filter((name) => !withText.includes(name)),
      [],
    );
    assert.match(await read('node/licenses/libsqlite/LICENSE'), /disclaims copyright/);
  });
  await check('bootstrapctl runs with no libc, shell or env in the base', async () => {
    assert.ok((await runIn(root, ['/usr/local/bin/bootstrapctl', '--version'])).includes(packageJson.version));
  });
  await check('Node 24 resolves names, handles text, is seeded afresh and passes no library path on', async () => {
    await mkdir(join(root, 'etc'));
    await writeFile(join(root, 'etc/hosts'), '192.0.2.1 in-hosts.test\n');
    await writeFile(join(root, 'etc/resolv.conf'), 'nameserver 127.0.0.1\n');
    await cp(join(import.meta.dirname, 'probe.cjs'), join(root, 'probe.cjs'));
    const probe = [`${NODE_HOME}/bin/node`, `--snapshot-blob=${NODE_HOME}/lib/startup.blob`, '/probe.cjs'];
    const seen = JSON.parse(await runIn(root, probe));
    assert.match(seen.version, /^v24\./);
    assert.deepEqual([seen.fromHosts, seen.fromDns, seen.keyType], ['192.0.2.1', '192.0.2.53', 'ec']);
    assert.deepEqual(seen.text, [1, true, '\u00e9', '\u00e9', '\u00e9', '12/31/1969', true]);
    assert.notEqual(JSON.parse(await runIn(root, probe)).random, seen.random);
    assert.ok(!seen.childEnvironment.includes('LD_LIBRARY_PATH'));
  });
}

/** A base that a careless COPY would damage: a linked /usr/local, odd modes, an ENTRYPOINT, an unusable libc. */
async function checkAwkwardBase(work: string): Promise<void> {
  const [files, layout] = [join(work, 'files'), join(work, 'layout')];
  const buildah = (...args: string[]) => runTool(args.join(' '), 'buildah', [...storageFlags(work), ...args]);
  for (const folder of ['opt/bin', 'usr', 'var/local/bin', 'lib64'])
    await mkdir(join(files, folder), { recursive: true });
  await symlink('../var/local', join(files, 'usr/local'));
  await writeFile(join(files, 'opt/bin/kubeadm'), 'stock');
  await writeFile(join(files, 'lib64/libc.so.6'), 'unusable');
  await chmod(join(files, 'opt'), 0o751);
  await chmod(join(files, 'var/local/bin'), 0o555);
  const base = await buildah('from', 'scratch');
  await buildah('copy', base, files, '/');
  await buildah('config', '--entrypoint', '["/stock"]', base);
  await buildah('commit', base, 'base');
  await buildImage({
    base: 'localhost/base',
    image: 'built',
    builder: 'buildah',
    storage: work,
    output: `oci:${layout}`,
  });
  const image = await readImage(layout);

  await check('one layer is added, with a CMD and no ENTRYPOINT', async () => {
    assert.equal(image.layers.length, 2);
    assert.deepEqual([image.config.Entrypoint ?? [], image.config.Cmd], [[], ['bootstrapctl', 'run']]);
  });
  await check("the base's links, modes and /opt/bin survive, and bootstrapctl is on the PATH", async () => {
    const container = await buildah('from', 'localhost/built');
    try {
      const root = await buildah('mount', container);
      assert.ok((await lstat(join(root, 'usr/local'))).isSymbolicLink());
      assert.equal((await lstat(join(root, 'opt'))).mode & 0o777, 0o751);
      assert.equal((await lstat(join(root, 'var/local/bin'))).mode & 0o777, 0o555);
      assert.equal(await readFile(join(root, 'opt/bin/kubeadm'), 'utf8'), 'stock');
      const version = await buildah('run', '--isolation', 'chroot', container, 'bootstrapctl', '--version');
      assert.ok(version.includes(packageJson.version));
    } finally {
      await buildah('rm', container);
    }
  });
}

await check('both bases were built on', async () => {
  assert.equal(process.getuid?.(), 0, 'these checks need root, to enter the image');
  await inTemporaryFolder(checkEmptyBase);
  await inTemporaryFolder(checkAwkwardBase);
});
reportTally();
