import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Lab } from './lab.ts';
import { LAB_FOLDER } from './machine/sandbox.ts';
import type { LabNode } from './node.ts';
import { writeFiles } from './parts/debian.ts';

/** The text of each file under `folder` whose name passes, by its path from there. */
export function filesUnder(folder: string, wanted: (name: string) => boolean = () => true): [string, string][] {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { recursive: true, withFileTypes: true }).flatMap((entry): [string, string][] => {
    const path = join(entry.parentPath, entry.name);
    if (!entry.isFile() || !wanted(entry.name)) return [];
    try {
      return [[relative(folder, path), readFileSync(path, 'utf8')]];
    } catch (error) {
      // A running node may have renamed it since.
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
      throw error;
    }
  });
}

const under = (prefix: string, files: [string, string][]) =>
  Object.fromEntries(files.map(([path, text]) => [join(prefix, path), text]));

/** Every log and state file of a node. The user-data is input, and left out. */
export async function nodeLogs(node: LabNode): Promise<Record<string, string>> {
  const transactions = node.transactions.map(({ at, keys }) => `${new Date(at).toISOString()} ${keys.join(' ')}`);
  return {
    'container.log': await node.journal(),
    'journal.log': await node.machine.journal(),
    'console.log': existsSync(node.path('/var/log/console')) ? node.console() : '',
    'settings.log': [...transactions, ...node.renderErrors].join('\n'),
    ...under(
      'persistent',
      filesUnder(node.persistent(), (name) => name !== 'user-data'),
    ),
    ...under('pods', filesUnder(node.path('/var/log/pods'))),
  };
}

export async function keepLogs(lab: Lab, folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true });
  // haproxy and the programs of a management cluster log here.
  const labFolder = lab.site.sandbox.outside(LAB_FOLDER);
  for (const name of readdirSync(labFolder).filter((file) => file.endsWith('.log'))) {
    await writeFiles(folder, { [name]: readFileSync(join(labFolder, name)) });
  }
  for (const node of lab.nodes) {
    const taken = existsSync(join(folder, node.name));
    await writeFiles(join(folder, taken ? `${node.name}-${node.machine.spec.id}` : node.name), await nodeLogs(node));
  }
}
