import { Command } from 'commander';
import { type LabFlags, labOptionsFrom, withLabFlags } from '../test/lab/flags.ts';
import { FAILS_AFTER_PROMOTION, type Lab, type LabNode, until, withLab } from '../test/lab/index.ts';

const heading = (text: string) => console.log(`\n== ${text}`);

/** Starts the node's container, and prints each step as it ends. */
async function narrate(node: LabNode): Promise<void> {
  const told = new Set<string>();
  const tell = () => {
    for (const { name, state, attempts } of node.state()?.steps ?? []) {
      if (state === 'pending' || state === 'running' || told.has(`${name} ${state}`)) continue;
      told.add(`${name} ${state}`);
      const seconds = ((Date.now() - node.startedAt) / 1000).toFixed(1).padStart(5);
      console.log(`${seconds} s  ${name}: ${state}${attempts > 1 ? `, attempt ${attempts}` : ''}`);
    }
  };
  const timer = setInterval(tell, 100);
  try {
    await (await node.start()).finished();
  } finally {
    clearInterval(timer);
  }
}

async function demo(lab: Lab): Promise<void> {
  heading(`The first control plane initialises a Kubernetes ${lab.release.version} cluster`);
  await narrate(await lab.addNode({ role: 'init' }));

  heading("A second one joins, and kubeadm's etcd phase is made to fail");
  console.log('It reports "can only promote a learner member", as some releases do for a member that has joined.');
  const second = await lab.addNode({ role: 'control-plane' });
  await second.faults.wrapKubeadm(FAILS_AFTER_PROMOTION);
  await narrate(second);
  const fallback = second.state()?.fallback;
  if (!fallback) throw new Error(`${second.name} joined without the fallback, so the failure was not shown`);
  console.log(`It finished with the fallback, on this evidence: ${fallback.evidence}`);

  heading('A worker joins');
  await narrate(await lab.addNode({ role: 'worker' }));

  heading('kubectl get nodes');
  await lab.kubectl('wait', '--for=condition=Ready', '--timeout=60s', 'nodes', '--all');
  console.log(await lab.kubectl('get', 'nodes'));

  heading('etcdctl member list');
  console.log(await lab.etcdctl('member', 'list'));

  heading(`apiclient exec kubeadm-bootstrap bootstrapctl status, on ${second.name}`);
  // A finished node has disabled its container. Enabled again, it changes nothing and lingers.
  await second.enable();
  console.log(
    await until('status answers', async () => (await second.bootstrapctl(['status'], { reject: true })).stdout, 20_000),
  );
}

const flags = withLabFlags(new Command('demo')).parse().opts<LabFlags>();
await withLab('demo', { ...labOptionsFrom(flags), log: console.log }, demo).catch((error: Error) => {
  console.error(`demo: ${error.message}`);
  process.exit(1);
});
