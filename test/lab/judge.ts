import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeNode, Member } from './cluster/clients.ts';
import { clientUrl, peerUrl } from './cluster/etcd.ts';
import type { Lab } from './lab.ts';
import type { LabNode, ProductState } from './node.ts';
import { type ScenarioInfo, scenario } from './scenario.ts';
import { until } from './until.ts';

export const ROLE = 'node-role.kubernetes.io/control-plane';

/** Longer than an election on a busy machine, and shorter than any outage that a scenario could cause. */
const LONGEST_PAUSE_MS = 5000;

/** Keeps writing to etcd and listing its members, to show afterwards that the cluster came to no harm. */
export class Witness {
  /** Each member as it was first seen. */
  readonly seen = new Map<string, Member>();
  readonly #lab: Lab;
  readonly #acknowledged: string[] = [];
  readonly #prefix = `witness/${Date.now()}/`;
  readonly #done: Promise<void>;
  #bystanders: Member[];
  #lastWrite = Date.now();
  #longestPause = 0;
  #outages = 0;
  #stopped = false;

  static async start(lab: Lab): Promise<Witness> {
    return new Witness(lab, await lab.members());
  }

  private constructor(lab: Lab, members: Member[]) {
    this.#lab = lab;
    this.#bystanders = members;
    for (const member of members) this.seen.set(member.id, member);
    this.#done = this.#keepWriting();
  }

  /** Members that the scenario made, or that were there, must stay as they are from now on. */
  async protectMembers(): Promise<void> {
    this.#bystanders = await this.#lab.members();
    for (const member of this.#bystanders) this.seen.set(member.id, member);
  }

  /** For a member that the scenario itself removes. */
  release(hexId: string): void {
    this.#bystanders = this.#bystanders.filter((member) => member.hexId !== hexId);
  }

  /** The members that have appeared at this node's address, other than protected ones. */
  addedBy(node: LabNode): Member[] {
    const isBystander = ({ id }: Member) => this.#bystanders.some((member) => member.id === id);
    const addresses = [node.address, node.secondAddress].flatMap((address) => (address ? peerUrl(address) : []));
    return [...this.seen.values()].filter(
      (member) => addresses.includes(member.peerURLs[0] ?? '') && !isBystander(member),
    );
  }

  /** For when the scenario takes one of two voters down. Resolves once writes work again. */
  async duringOutage<T>(work: () => Promise<T>): Promise<T> {
    this.#outages++;
    const result = await work();
    const since = Date.now();
    await until('etcd takes writes again', () => this.#lastWrite > since);
    this.#outages--;
    return result;
  }

  stop(): Promise<void> {
    this.#stopped = true;
    return this.#done;
  }

  async verify(): Promise<void> {
    const since = Date.now();
    await until('etcd takes a last write', () => this.#lastWrite > since, 30_000);
    await this.stop();
    assert.ok(this.#longestPause < LONGEST_PAUSE_MS, `etcd took no write for ${this.#longestPause} ms`);
    const stored = new Set((await this.#lab.etcdctl('get', '--prefix', '--keys-only', this.#prefix)).split('\n'));
    assert.deepEqual(
      this.#acknowledged.filter((key) => !stored.has(key)),
      [],
      'acknowledged writes were lost',
    );
    const members = await this.#lab.members();
    for (const member of this.#bystanders) {
      assert.deepEqual(
        members.find(({ id }) => id === member.id),
        member,
        'another member was touched',
      );
    }
    this.#lab.log(`${this.#acknowledged.length} writes kept; the longest pause was ${this.#longestPause} ms`);
  }

  async #keepWriting(): Promise<void> {
    for (let serial = 0; !this.#stopped; serial++) {
      // A write to a machine that has just been retired hangs. That says nothing of the cluster, so the next goes ahead.
      await Promise.race([this.#write(this.#prefix + serial), sleep(1000)]);
      await sleep(100);
    }
  }

  async #write(key: string): Promise<void> {
    try {
      await this.#lab.etcd.put(key, 'x');
      if (this.#stopped) return;
      this.#acknowledged.push(key);
      if (this.#outages === 0) this.#longestPause = Math.max(this.#longestPause, Date.now() - this.#lastWrite);
      this.#lastWrite = Date.now();
      for (const member of await this.#lab.members()) if (!this.seen.has(member.id)) this.seen.set(member.id, member);
    } catch {
      // It shows as a pause.
    }
  }
}

export async function witnessed(lab: Lab, run: (witness: Witness) => Promise<void>): Promise<void> {
  const witness = await Witness.start(lab);
  try {
    await run(witness);
    await witness.verify();
  } finally {
    void witness.stop();
  }
}

/** A scenario that begins with a one-node cluster, and a witness that watches it throughout. */
export function joinScenario(info: ScenarioInfo, run: (lab: Lab, witness: Witness, first: LabNode) => Promise<void>) {
  return scenario(info, async (lab) => {
    const first = await lab.init();
    await witnessed(lab, (witness) => run(lab, witness, first));
  });
}

export async function memberOf(lab: Lab, node: LabNode): Promise<Member | undefined> {
  return (await lab.members()).find(({ peerURLs }) => peerURLs.includes(peerUrl(node.address)));
}

/** By etcdctl: these nodes are the members, and all are healthy voters. */
export async function assertVoters(lab: Lab, nodes: LabNode[]): Promise<void> {
  // The columns are ID, status, name, peer URL, client URL and whether it is a learner.
  const members = (await lab.etcdctl('member', 'list')).split('\n').map((line) => line.split(', ').slice(1));
  const voters = nodes.map(({ name, address }) => ['started', name, peerUrl(address), clientUrl(address), 'false']);
  assert.deepEqual(members.sort(), voters.sort());
  await lab.etcdctl('endpoint', 'health', '--cluster');
}

/** By kubectl: the Node is this machine's, and is marked as its role requires. */
export async function assertNode(lab: Lab, node: LabNode): Promise<void> {
  const json = await until(
    `kubectl gets ${node.name}`,
    () => lab.kubectl('get', 'node', node.name, '--output=json'),
    30_000,
  );
  const { metadata, spec, status }: KubeNode = JSON.parse(json);
  const isControlPlane = node.role !== 'worker';
  assert.equal(status.nodeInfo.machineID, node.machine.machineId);
  assert.equal(ROLE in metadata.labels, isControlPlane, `the role label of ${node.name}`);
  const taints = (spec.taints ?? []).filter(({ key }) => key === ROLE).map(({ effect }) => effect);
  assert.deepEqual(taints, isControlPlane ? ['NoSchedule'] : [], `the role taint of ${node.name}`);
}

/** Waits for the last of these control planes to finish, and judges them all. */
export async function assertJoined(lab: Lab, ...controlPlanes: LabNode[]): Promise<void> {
  for (const node of controlPlanes) if (node.enabled()) await node.finished();
  await assertVoters(lab, controlPlanes);
  for (const node of controlPlanes) await assertNode(lab, node);
}

/** The kubelet's client certificate: its file, whom it names, and the days that it has left. */
export function kubeletCertificate(node: LabNode): { file: string; name?: string; days: number } {
  const file = node.path(readlinkSync(node.path('/var/lib/kubelet/pki/kubelet-client-current.pem')));
  const { subject, validTo } = new X509Certificate(readFileSync(file));
  return {
    file,
    name: /^CN=(.*)/m.exec(subject)?.[1],
    days: Math.round((Date.parse(validTo) - Date.now()) / 86_400_000),
  };
}

type Diagnosis = NonNullable<ProductState['diagnosis']>;

/** Waits for the diagnosis, and returns it as `status` gives it to an operator. */
export async function diagnosed(
  node: LabNode,
  id: string,
  state: ProductState['state'] = 'blocked',
): Promise<Diagnosis> {
  const matches = (found?: ProductState) => {
    if (found?.state === state && found.diagnosis?.id === id) return found.diagnosis;
    throw new Error(`it is ${found?.state}, with ${JSON.stringify(found?.diagnosis)}`);
  };
  return until(
    `${node.name} is ${state} with ${id}`,
    async () => matches(node.state()) && matches(await node.status()),
    90_000,
  );
}

/** Runs the kubectl command that a diagnosis offers. */
export async function runCure(lab: Lab, { command = '' }: Diagnosis): Promise<void> {
  const [program, ...args] = command.split(' ');
  assert.equal(program, 'kubectl');
  await lab.kubectl(...args);
}

/** Removes the cause of a block, and returns the milliseconds until the node has noticed. */
export async function unblock(lab: Lab, node: LabNode, cure: () => unknown): Promise<number> {
  const id = node.state()?.diagnosis?.id;
  await cure();
  const cured = Date.now();
  await until(`${node.name} notices that ${id} has cleared`, () => node.state()?.diagnosis?.id !== id, 60_000, 20);
  lab.log(`${node.name} noticed after ${Date.now() - cured} ms that ${id} had cleared`);
  return Date.now() - cured;
}
