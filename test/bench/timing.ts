import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { pauseAfter } from '../../src/system/poll.ts';
import { entrypointOf, type Lab, type LabNode, type LogLine, memberOf, productLog, ROLE, until } from '../lab/index.ts';

export interface Timing {
  seconds: number;
  /** Of `seconds`, those in which the host pulled the image and started the container. */
  startSeconds: number;
  /** These three only for our image. */
  steps: Record<string, number>;
  ownSeconds: number;
  peakMiB: number;
}

/** A line of /proc/PID/status, or 0 once the process has gone. */
export function memoryMiB(pid: number, field: 'VmHWM' | 'VmRSS'): number {
  try {
    return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) / 1024;
  } catch {
    return 0;
  }
}

/** From the start of the container's unit until the entrypoint has ended and the node is seen to be complete. */
export async function timeBootstrap(lab: Lab, node: LabNode): Promise<Timing> {
  // What booting the node, and retiring the one before, has set off must not be charged to either image.
  await sleep(2000);
  await node.start();
  await until(`the container of ${node.name} starts`, () => node.entrypointPid(), 300_000, 20);
  const startSeconds = (Date.now() - node.startedAt) / 1000;
  const { pid, innerPid } = await entrypointOf(node);
  let peakMiB = 0;
  const hasEnded = () => {
    peakMiB = Math.max(peakMiB, memoryMiB(pid, 'VmHWM'));
    return node.entrypointPid() !== innerPid;
  };
  await until(`the entrypoint of ${node.name} ends`, hasEnded, 600_000, 20);
  await until(`${node.name} is complete`, () => isComplete(lab, node), 60_000, 20);
  const seconds = (Date.now() - node.startedAt) / 1000;
  const steps = (node.state()?.steps ?? []).map(({ name, startedAt = '', finishedAt = '' }) => {
    return [name, (Date.parse(finishedAt) - Date.parse(startedAt)) / 1000];
  });
  return {
    seconds,
    startSeconds,
    steps: Object.fromEntries(steps),
    ownSeconds: ownTime(productLog(node)) / 1000,
    peakMiB,
  };
}

async function isComplete(lab: Lab, node: LabNode): Promise<boolean> {
  const kubeNode = await lab.kubeNode(node.name);
  if (!kubeNode?.spec.providerID || !node.settings().kubernetes?.['cluster-dns-ip']) return false;
  if (node.role === 'worker') return true;
  const isMarked = ROLE in kubeNode.metadata.labels && kubeNode.spec.taints?.some(({ key }) => key === ROLE);
  await lab.api('GET', '/api/v1/namespaces/kube-system/services/kube-dns');
  await lab.site.clients.ready(node.address);
  return Boolean(isMarked) && (await memberOf(lab, node))?.isLearner === false;
}

/** Actions that are our own work, though the log words them as waits. */
const OWN_WORK = /linking folders|writing files|recording success/;
/** Actions in which we sit on a program or a reply, and so notice their end at once. */
const UNPOLLED = /kubeadm's (?!etcd phase to)|etcd to (add|promote)|the host to stop/;

/**
 * The milliseconds in which no step was waiting for something outside, from the start of the process to its last
 * line. A wait that is polled may have been over for a whole pause before we looked, so that pause counts as ours.
 */
export function ownTime(log: LogLine[]): number {
  const waits = log.flatMap((line, index) => {
    if (line.took) return [{ from: Date.parse(line.time) - line.took, to: Date.parse(line.time) }];
    if (!line.msg.startsWith('waiting for ') || OWN_WORK.test(line.msg)) return [];
    const next = log.slice(index + 1).find(({ step, msg }) => step === line.step && /^(waiting for |done)/.test(msg));
    const [from, to] = [line, next ?? line].map(({ time }) => Date.parse(time)) as [number, number];
    return [{ from, to: UNPOLLED.test(line.msg) ? to : to - pauseAfter(to - from) }];
  });
  let covered = Date.parse(log[0]?.time ?? '') - (log[0]?.uptime ?? 0);
  let own = 0;
  for (const { from, to } of waits.sort((a, b) => a.from - b.from)) {
    own += Math.max(0, from - covered);
    covered = Math.max(covered, from, to);
  }
  return own;
}
