import { setTimeout as sleep } from 'node:timers/promises';
import { type LabNode, type LabOptions, withLab } from '../lab/index.ts';
import { type Spread, shown, spread } from './figures.ts';

export function benchStatus(options: LabOptions): Promise<object> {
  return withLab('bench', options, async (lab) => {
    const ms = await timeCommand(await lingering(await lab.init()), 'status', 21, /^0$/);
    console.log(`status: ${shown(ms, 'ms', 0)}`);
    return { ms };
  });
}

/** On a healthy control plane, and on one whose traffic is dropped, where checks have to run out of time. */
export function benchDoctor(options: LabOptions): Promise<object> {
  return withLab('bench', options, async (lab) => {
    const node = await lingering(await lab.init());
    const healthyMs = await timeCommand(node, 'doctor', 5, /^0$/);
    await node.faults.cut({});
    const cutOffMs = await timeCommand(node, 'doctor', 5, /^[01]$/);
    console.log(`doctor: ${shown(healthyMs, 'ms', 0)}; cut off from the network, ${shown(cutOffMs, 'ms', 0)}`);
    return { healthyMs, cutOffMs };
  });
}

async function lingering(node: LabNode): Promise<LabNode> {
  await node.enable();
  // The container's own start must not be charged to the command.
  await sleep(3000);
  return node;
}

/** Timed inside the container, so that what `apiclient exec` costs is left out. */
async function timeCommand(node: LabNode, command: string, runs: number, exitCodes: RegExp): Promise<Spread> {
  const once = `from=$EPOCHREALTIME; bootstrapctl ${command} >/dev/null; echo $? $from $EPOCHREALTIME`;
  const loop = `for _ in {1..${runs}}; do ${once}; done`;
  const { stdout } = await node.apiclient(['exec', 'kubeadm-bootstrap', 'bash', '-c', loop]);
  const times = stdout.split('\n').map((line) => {
    const [exitCode = '', from, to] = line.split(' ');
    if (!exitCodes.test(exitCode)) throw new Error(`${command} ended with: ${line}`);
    return (Number(to) - Number(from)) * 1000;
  });
  return spread(times);
}
