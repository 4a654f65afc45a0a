import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { issue } from '../lab/cluster/pki.ts';
import { registryTools, writeFiles } from '../lab/parts/debian.ts';
import { bcrypt, type Login } from '../lab/registry/registry.ts';
import { Storage } from '../lab/registry/storage.ts';
import { until } from '../lab/until.ts';

export interface LoopbackRegistry {
  host: string;
  /** Holds its CA as `ca.crt`. */
  certFolder: string;
  storage: Storage;
  /** How many requests have changed something, or tried to. */
  writes: () => number;
  stop: () => Promise<unknown>;
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as { port: number };
  await once(server.close(), 'close');
  return port;
}

/** Debian's docker-registry on 127.0.0.1, with TLS from a CA of its own and a login. */
export async function startRegistry(folder: string, login: Login): Promise<LoopbackRegistry> {
  await mkdir(folder, { recursive: true });
  const host = `127.0.0.1:${await freePort()}`;
  const ca = await issue(folder, { subject: '/CN=registry CA' });
  const { cert, key } = await issue(folder, { subject: '/CN=registry', issuer: ca, altNames: 'IP:127.0.0.1' });
  const config = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: folder } },
    http: { addr: host, tls: { certificate: join(folder, 'cert'), key: join(folder, 'key') } },
    auth: { htpasswd: { realm: 'test', path: join(folder, 'htpasswd') } },
  };
  const htpasswd = `${login.username}:${await bcrypt(login.password)}\n`;
  await writeFiles(folder, { config: JSON.stringify(config), cert, key, htpasswd, 'trust/ca.crt': ca.cert });

  const program = join(await registryTools(), 'usr/bin/docker-registry');
  const server = execa(program, ['serve', join(folder, 'config')], { all: true, buffer: false, reject: false });
  let log = '';
  server.all.on('data', (chunk) => {
    log += chunk;
  });
  await until('the registry listens', () => log.includes('listening on'));
  return {
    host,
    certFolder: join(folder, 'trust'),
    storage: new Storage(folder),
    writes: () => log.match(/"(?:PUT|POST|PATCH|DELETE) /g)?.length ?? 0,
    stop: () => {
      server.kill();
      return server;
    },
  };
}
