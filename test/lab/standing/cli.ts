import { fork, spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Argument, Command, InvalidArgumentError } from 'commander';
import type { Role } from '../cluster/user-data.ts';
import { type LabFlags, labOptionsFrom, withImageFlags, withLabFlags } from '../flags.ts';
import { PATH } from '../machine/oci.ts';
import { cacheRoot } from '../parts/cache.ts';
import { ensurePrerequisites } from '../parts/prerequisites.ts';
import { until } from '../until.ts';
import { ask, isUp, type Request } from './protocol.ts';

const ROLES: Role[] = ['init', 'control-plane', 'worker', 'etcd-init', 'etcd-join'];

async function up(flags: LabFlags & { empty?: boolean; ipv6?: boolean; vip?: boolean }): Promise<void> {
  await ensurePrerequisites();
  if (await isUp()) throw new Error('a lab is already up: take it down, or set LAB to another name');
  mkdirSync(cacheRoot(), { recursive: true });
  const server = fork(join(import.meta.dirname, 'server.ts'), {
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  await until('the lab answers', isUp, 30_000, 50);
  await ask({
    do: 'up',
    options: { ...labOptionsFrom(flags), ipv6: flags.ipv6, endpoint: flags.vip ? 'vip' : 'haproxy' },
  });
  try {
    if (!flags.empty) await ask({ do: 'add', options: { role: 'init' }, wait: true });
  } finally {
    // After a failed init too, so that the node can be looked at.
    await new Promise((resolve) => server.send('stay', resolve));
    server.disconnect();
    server.unref();
    console.log('The lab is up. `scripts/lab down` removes it.');
  }
}

function collectSetting(pair: string, settings: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ''] = pair.match(/^([^=]+)=(.*)$/) ?? [];
  if (!name) throw new InvalidArgumentError('Write it as NAME=VALUE.');
  return { ...settings, [name]: value };
}

async function runHere(request: Request, args: string[]): Promise<void> {
  const [file = '', ...prefix] = await ask(request);
  const env = { PATH: PATH.replace('PATH=', ''), TERM: process.env.TERM };
  process.exitCode = spawnSync(file, [...prefix, ...args], { stdio: 'inherit', env }).status ?? 1;
}

const program = new Command('scripts/lab')
  .description('Keeps a lab of real nodes up, to try things by hand. Set LAB to a name to have several.')
  .enablePositionalOptions()
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .addHelpText(
    'after',
    `
Examples:
  scripts/lab up --kube 1.33
  scripts/lab add control-plane --no-wait --set etcd-join-timeout=30s
  scripts/lab apiclient cp-2 exec kubeadm-bootstrap bootstrapctl status
  scripts/lab kubectl get nodes
  scripts/lab down`,
  );
const passing = (usage: string, about: string) => program.command(usage).description(about).passThroughOptions();

withLabFlags(program.command('up').description('start a lab and initialise its first node, cp-1'))
  .option('--empty', 'add no node')
  .option('--ipv6', 'use an IPv6-only network')
  .option('--vip', 'let kube-vip hold the endpoint, instead of haproxy')
  .action(up);
withImageFlags(program.command('add').description('boot a node and wait until it has finished'))
  .addArgument(new Argument('<role>').choices(ROLES))
  .option('--name <hostname>', 'by default cp-2, worker-1 and so on')
  .option('--set <name=value>', 'a bootstrapctl setting, given as a node label; repeatable', collectSetting)
  .option('--no-wait', 'return once its run has started')
  .action(async (role: Role, { wait, set, ...options }) => {
    await ask({ do: 'add', options: { ...options, role, settings: set }, wait });
  });
program
  .command('nodes')
  .description('list the machines')
  .action(async () => void (await ask({ do: 'nodes' })));
for (const [name, about] of [
  ['reboot', 'cut the power of a node, and boot it again'],
  ['retire', 'delete a node as Cluster API would'],
  ['logs', "print the journal of a node's bootstrap container"],
] as const) {
  program
    .command(`${name} <node>`)
    .description(about)
    .action(async (node: string) => void (await ask({ do: name, node })));
}
passing('apiclient <node> [args...]', 'run apiclient on a node').action((node: string, args: string[]) =>
  runHere({ do: 'enter', node }, ['apiclient', ...args]),
);
passing('exec <node> [command...]', 'run a command on a node, by default a shell').action(
  (node: string, command: string[]) => runHere({ do: 'enter', node }, command.length > 0 ? command : ['bash']),
);
for (const client of ['kubectl', 'etcdctl'] as const) {
  passing(`${client} [args...]`, `run ${client} as an administrator`)
    .allowUnknownOption()
    .action((args: string[]) => runHere({ do: 'client', client, args }, []));
}
program
  .command('down')
  .description('remove the lab')
  .action(async () => {
    if (await isUp()) await ask({ do: 'down' });
    else console.log('No lab is up.');
  });

await program.parseAsync().catch((error: Error) => {
  console.error(`lab: ${error.message}`);
  process.exit(1);
});
