import { type Command, InvalidArgumentError } from 'commander';
import { examples } from '../output.ts';
import { parseTimeout } from '../timeout.ts';

type Finish = (exitCode: number) => void;

function withCluster(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'as for kubectl; KUBECONFIG works too', parseWord)
    .option('--context <name>', 'as for kubectl', parseWord);
}

function withStartTimeout(command: Command): Command {
  return command.option('--start-timeout <duration>', 'time to pull and start the image (default: 5m)', parseTimeout);
}

/** Adds the commands that look at a cluster from a workstation. Their code is imported only when they run. */
export function addClusterCommands(program: Command, finish: Finish): void {
  const command = (usage: string, description: string, ...samples: string[]): Command =>
    withCluster(program.command(usage).description(description))
      .option('--json', 'print the result as JSON')
      .addHelpText('after', examples(...samples.map((sample) => `bootstrapctl ${sample}`)));
  const overFleet = (built: Command): Command =>
    built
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

  withStartTimeout(
    command(
      'rescue <node>',
      'finish a stranded node with our image, without SSH',
      'rescue prod-x7k2p --image REF --dry-run',
      'rescue prod-x7k2p --image REF',
    ),
  )
    .requiredOption('--image <ref>', "our image for the node's Kubernetes version", parseWord)
    .option('-y, --yes', 'do not ask first')
    .option('--dry-run', 'say what would be done, and change nothing')
    .option('--timeout <duration>', 'how long to follow the run (default: 20m)', parseTimeout)
    .action(async (node, options) => finish(await (await import('./rescue.ts')).rescue(node, options)));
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
  withStartTimeout(withCluster(command));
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
