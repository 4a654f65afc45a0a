import { type Command, InvalidArgumentError } from 'commander';
import { addCommand, type Finish, parseTimeout, repeatable } from '../flags.ts';

function withCluster(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'as for kubectl; KUBECONFIG works too', parseWord)
    .option('--context <name>', 'as for kubectl', parseWord);
}

function withPodFlags(command: Command): Command {
  return withCluster(command).option(
    '--start-timeout <duration>',
    'time to pull and start the image (default: 5m)',
    parseTimeout,
  );
}

export function addWorkstationCommands(program: Command, finish: Finish): void {
  const command = (usage: string, description: string, ...samples: string[]): Command => {
    const typed = samples.map((sample) => `bootstrapctl ${sample}`);
    return addCommand(program, usage, description, typed).option('--json', 'print the result as JSON');
  };
  const overFleet = (built: Command): Command =>
    withCluster(built)
      .option('--all-clusters', 'do so for every cluster that this one manages')
      .option('--timeout <duration>', 'how long a cluster may take (default: 9s)', parseTimeout);

  overFleet(
    command(
      'preflight',
      'say whether a control-plane rollout would get through',
      'preflight --to 1.35',
      'preflight --all-clusters --kubeconfig mgmt.kubeconfig',
    ),
  )
    .option('--to <version>', 'the Kubernetes version to upgrade to', parseMinor)
    .action(async (options) => finish(await (await import('./preflight.ts')).preflight(options)));

  overFleet(
    command('nodes', "list a cluster's nodes, and why any is stuck", 'nodes --watch', 'nodes --all-clusters --json'),
  )
    .option('-w, --watch', 'keep showing them until Ctrl-C')
    .action(async (options) => finish(await (await import('./nodes.ts')).nodes(options)));

  const rescueSamples = ['rescue prod-x7k2p --image REF --dry-run', 'rescue prod-x7k2p --image REF'];
  withPodFlags(command('rescue <node>', 'finish a stranded node with our image, without SSH', ...rescueSamples))
    .requiredOption('--image <ref>', "our image for the node's Kubernetes version", parseWord)
    .option('-y, --yes', 'do not ask first')
    .option('--dry-run', 'say what would be done, and change nothing')
    .option('--timeout <duration>', 'how long to follow the run (default: 20m)', parseTimeout)
    .action(async (node, options) => finish(await (await import('./rescue.ts')).rescue(node, options)));

  command(
    'validate <file>',
    'check user-data on any machine; - is standard input',
    'validate user-data.toml',
    'validate - --json < user-data.yaml',
  ).action(async (file, options) => finish(await (await import('./validate.ts')).validate(file, options)));

  command(
    'bundles <file>',
    "put our image into EKS Anywhere's Bundles manifest",
    'bundles bundles.yaml --list',
    'bundles bundles.yaml --image 1.34=REF > ours.yaml',
    'bundles ours.yaml --check --image 1.34',
    'bundles ours.yaml --verify --image 1.34',
  )
    .option('--image <version=ref>', 'the image for a Kubernetes version; repeatable', repeatable)
    .option('--list', 'show the image of each version, to use as BASE')
    .option('--check', 'fail on a stock image, or on another than the one named')
    .option('--exact', 'with --check, demand that each version names its image')
    .option('--verify', 'ask the registry whether each image exists, and is built on its stock image')
    .option('--from <mirror>', 'with --verify, read the stock images from this mirror')
    .option('--ca-file <file>', 'with --verify, also trust this CA')
    .option('--plain-http', 'with --verify, allow a private address to use no TLS')
    .option('--clusters <file>', 'report which clusters and node groups would roll')
    .action(async (file, options) => finish(await (await import('./bundles.ts')).bundles(file, options)));

  const adopt = command(
    'adopt [file]',
    "add our layer to a Bundles manifest's stock images, in the registry",
    'adopt stock.yaml --kube 1.34 --to REPO --layer LAYER > new.yaml',
    'adopt stock.yaml --kube 1.34 --mirror MIRROR --layer LAYER',
    'adopt stock.yaml --kube 1.34 --mirror MIRROR --verify',
    'adopt new.yaml --status --kubeconfig mgmt.kubeconfig',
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
    .option('--plain-http', 'allow a registry at a private address to use no TLS')
    .option('--dry-run', 'check the inputs, and write to no registry')
    .option('--status', "tell which image each node group gets; it must be the file's, or else ours");
  withCluster(adopt)
    .option('--timeout <duration>', 'with --status, how long to wait (default: 9s)', parseTimeout)
    .action(async (file, options) => {
      if (options.status) return finish(await (await import('./adopt-status.ts')).adoptStatus(file, options));
      if (file === undefined) adopt.error("error: missing required argument 'file'");
      if (options.kubeconfig ?? options.context ?? options.timeout) {
        adopt.error('error: --kubeconfig, --context and --timeout go with --status');
      }
      finish(await (await import('./adopt.ts')).adopt(file, options));
    });
}

const remoteOptions = ['node', 'image', 'kubeconfig', 'context', 'startTimeout'];

/** Gives a node's command the flags that run it from a workstation. */
export function addNodeFlags(command: Command): void {
  command
    .option('--node <name>', 'run it on this node, from a workstation', parseWord)
    .option('--image <ref>', 'with --node: our image, if the node has stock', parseWord)
    .addHelpText('after', `  bootstrapctl ${command.name()} --node prod-x7k2p`)
    .hook('preAction', () => {
      const stray = command.options.find((option) => {
        return remoteOptions.includes(option.attributeName()) && option.attributeName() in command.opts();
      });
      if (stray && !command.opts().node) command.error(`error: option '${stray.long}' needs --node`);
    });
  withPodFlags(command);
}

export async function remotely(command: Command): Promise<number> {
  return (await import('./remote.ts')).remote(command.name(), flagsForNode(command), command.opts());
}

/** The flags that were typed, less those that the workstation acts on. The only numbers are durations. */
function flagsForNode(command: Command): string[] {
  return command.options.flatMap((option) => {
    const name = option.attributeName();
    if ([...remoteOptions, 'output'].includes(name) || command.getOptionValueSource(name) !== 'cli') return [];
    return [command.getOptionValue(name)].flat().map((value: unknown) => {
      if (typeof value === 'boolean') return `${option.long}`;
      return `${option.long}=${value}${typeof value === 'number' ? 'ms' : ''}`;
    });
  });
}

/** An unset shell variable must not send a command to the default cluster. */
function parseWord(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('It is empty.');
  return text;
}

function parseMinor(text: string): number {
  const minor = /^v?1\.([1-9]\d)(?:\.\d+(?:-[\w.-]+)?)?$/.exec(text)?.[1];
  if (minor) return Number(minor);
  throw new InvalidArgumentError('Give a Kubernetes version, such as 1.35.');
}
