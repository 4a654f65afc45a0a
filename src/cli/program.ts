import { existsSync } from 'node:fs';
import { Command, Option } from 'commander';
import { persistentPaths } from '../bottlerocket/paths.ts';
import { onNode } from '../diagnoses/shell.ts';
import { settingFlags } from '../input/settings/table.ts';
import { examples, printAside } from './output.ts';
import { parseTimeout } from './timeout.ts';
import { addClusterCommands, addNodeFlags, remotely } from './workstation/commands.ts';

/** Each command's code is imported only when it runs, which keeps `status` quick. */
export function createProgram(finish: (exitCode: number) => void): Command {
  const program = new Command('bootstrapctl')
    .description('Bootstraps a Bottlerocket node of EKS Anywhere, and says why when it cannot.')
    .option('-V, --version', 'print the versions of the program, Node and kubeadm')
    .configureHelp({ helpWidth: 80, minWidthToWrap: 30 })
    .configureOutput({ outputError: (text) => printAside(text.trimEnd().split('\n')) })
    .showHelpAfterError('("bootstrapctl help COMMAND" shows the usage and examples)')
    .addHelpText('after', examples(onNode('status'), onNode('doctor'), 'bootstrapctl validate user-data.yaml'))
    .addHelpText('after', '\nExit codes: 0 fine, 1 a problem was found, 2 wrong usage.')
    .exitOverride();

  const command = (usage: string, description: string, ...samples: string[]): Command =>
    program
      .command(usage)
      .description(description)
      .addHelpText('after', examples(...samples));
  const withJson = (built: Command): Command => built.option('--json', 'print the result as JSON');
  const nodeCommand = (name: string, description: string, ...samples: string[]): Command =>
    command(name, description, ...samples.map(onNode)).hook('preAction', (built) => {
      if (!built.opts().node) assertOnNode(name);
    });

  const flags = settingFlags.map(({ name, help }) => new Option(`--${name} <value>`, help));
  const run = command('run', "bootstrap this node; the image's default command", 'bootstrapctl run');
  run.hook('preAction', () => assertOnNode('run'));
  for (const flag of flags) run.addOption(flag);
  run.addHelpText('after', '  bootstrapctl run --etcd-join-timeout 5m --fallback false');
  run.action(async (options: Record<string, string>) => {
    const given = flags.flatMap((flag) =>
      flag.attributeName() in options ? [[flag.name(), options[flag.attributeName()]]] : [],
    );
    finish(await (await import('./node/run.ts')).run(Object.fromEntries(given)));
  });

  withJson(nodeCommand('status', 'show how far the node is, and why it is stuck', 'status', 'status --watch'))
    .option('-w, --watch', 'keep showing it until the run succeeds or fails')
    .action(async (options, built) =>
      finish(await (options.node ? remotely(built) : (await import('./node/status.ts')).status(options))),
    );

  withJson(
    nodeCommand('doctor', 'check the node and its cluster, changing nothing', 'doctor', 'doctor --timeout 1m --json'),
  )
    .option('--timeout <duration>', 'how long a check may take (default: 10s)', parseTimeout)
    .action(async (options, built) =>
      finish(await (options.node ? remotely(built) : (await import('./node/doctor.ts')).doctor(options))),
    );

  withJson(nodeCommand('logs', "show every run's log, with kubeadm's output", 'logs --follow', 'logs --step etcd-join'))
    .option('-f, --follow', 'keep showing new lines')
    .option('--step <name>', 'only the lines of this step')
    .action(async (options, built) =>
      finish(await (options.node ? remotely(built) : (await import('./node/logs.ts')).logs(options))),
    );

  withJson(
    nodeCommand(
      'retry',
      'start the run over, with the settings read again',
      'retry',
      'retry --set phase-timeout=5m',
      'retry --new-token',
      'retry --token-stdin < new-token',
    ),
  )
    .option('--set <name=value>', "first put a setting into this node's config.yaml; repeatable", repeatable)
    .addOption(new Option('--new-token', 'on a control plane, make a new bootstrap token').conflicts('tokenStdin'))
    .option('--token-stdin', 'take a new bootstrap token from standard input')
    .action(async (options, built) =>
      finish(await (options.node ? remotely(built) : (await import('./node/retry.ts')).retry(options))),
    );

  nodeCommand('support-bundle', 'write a redacted archive for a bug report', 'support-bundle > b.tar.gz')
    .option('-o, --output <file>', 'write to this file (in the container, unless --node is given)')
    .action(async (options, built) =>
      finish(
        await (options.node ? remotely(built) : (await import('./node/support-bundle.ts')).supportBundle(options)),
      ),
    );

  for (const built of program.commands) if (built !== run) addNodeFlags(built);
  addClusterCommands(program, finish);

  withJson(
    command(
      'validate <file>',
      'check user-data on any machine; - is standard input',
      'bootstrapctl validate user-data.toml',
      'bootstrapctl validate - --json < user-data.yaml',
    ),
  ).action(async (file, options) => finish(await (await import('./workstation/validate.ts')).validate(file, options)));

  withJson(
    command(
      'bundles <file>',
      "put our image into EKS Anywhere's Bundles manifest",
      'bootstrapctl bundles bundles.yaml --list',
      'bootstrapctl bundles bundles.yaml --image 1.34=REF > ours.yaml',
      'bootstrapctl bundles ours.yaml --check --image 1.34',
      'bootstrapctl bundles ours.yaml --verify --image 1.34',
    ),
  )
    .option('--image <version=ref>', 'the image for a Kubernetes version; repeatable', repeatable)
    .option('--list', 'show the image of each version, to use as BASE')
    .option('--check', 'fail if a named version still has a stock image')
    .option('--exact', 'with --check, fail on any image but the one named')
    .option('--verify', 'ask the registry whether each image exists, and is built on its stock image')
    .option('--from <mirror>', 'with --verify, read the stock images from this mirror')
    .option('--ca-file <file>', 'with --verify, also trust this CA')
    .option('--clusters <file>', 'report which clusters and node groups would roll')
    .option('--first <cluster>', 'with --clusters, print what lets this one workload cluster go first')
    .action(async (file, options) => finish(await (await import('./workstation/bundles.ts')).bundles(file, options)));

  withJson(
    command(
      'adopt <file>',
      "add our layer to a Bundles manifest's stock images, in the registry",
      'bootstrapctl adopt stock.yaml --kube 1.34 --to REPO --layer LAYER > new.yaml',
      'bootstrapctl adopt stock.yaml --kube 1.34 --mirror MIRROR --layer LAYER',
      'bootstrapctl adopt stock.yaml --kube 1.34 --mirror MIRROR --verify',
    ),
  )
    .option('--kube <version>', 'a Kubernetes minor that you run; repeatable', repeatable)
    .option('--to <registry/path>', 'push there, and print the edited manifest')
    .option('--from <mirror>', 'with --to, read the stock images from this mirror')
    .option('--clusters <file>', 'with --to, report which clusters would roll')
    .option('--mirror <mirror>', 'serve our image under the stock name in this mirror')
    .option('--undo', 'with --mirror, serve the stock image again')
    .option('--verify', 'with --mirror, tell which image it serves')
    .option('--layer <file>', 'the file from `make layer`; a checkout builds it')
    .option('--set <name=value>', 'bake a setting into the image; repeatable', repeatable)
    .option('--ca-file <file>', 'also trust this CA')
    .option('--dry-run', 'check the inputs, and write to no registry')
    .action(async (file, options) => finish(await (await import('./workstation/adopt.ts')).adopt(file, options)));

  return program;
}

function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function assertOnNode(name: string): void {
  if (existsSync(persistentPaths.folder)) return;
  const fromHere = name === 'run' ? '' : ' From here, add --node NAME.';
  throw new Error(
    `\`${name}\` works only in a Bottlerocket host container.${fromHere} On the node, run: ${onNode(name)}`,
  );
}
