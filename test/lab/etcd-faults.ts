import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Member } from './cluster/clients.ts';
import { peerUrl } from './cluster/etcd.ts';
import type { Undo } from './faults.ts';
import { memberOf } from './judge.ts';
import type { Lab } from './lab.ts';
import { LAB_FOLDER } from './machine/sandbox.ts';
import type { LabNode } from './node.ts';
import { fromRoot } from './parts/debian.ts';
import { until } from './until.ts';

/** On a node whose etcd is held: its learner, once the host has the real manifest. */
export async function heldLearner(lab: Lab, node: LabNode, other?: Member): Promise<Member> {
  const manifest = node.path('/etc/kubernetes/static-pods/etcd');
  return until(`${node.name} has added a learner and handed over its manifest`, async () => {
    const member = await memberOf(lab, node);
    const isHandedOver = existsSync(manifest) && readFileSync(manifest, 'utf8').includes('initial-cluster');
    return isHandedOver && member?.isLearner && member.id !== other?.id && member;
  });
}

export function startedLearner(lab: Lab, node: LabNode): Promise<Member> {
  return until(`the learner of ${node.name} starts`, async () => {
    const member = await memberOf(lab, node);
    return member?.isLearner && member.name !== '' && member;
  });
}

/** Starts the node and waits for its Node, which gets no providerID until `lab.cloudProvider.resume()`. */
export async function startUninitialised(lab: Lab, node: LabNode): Promise<void> {
  lab.cloudProvider.pause();
  await node.start();
  await until(`the Node of ${node.name} registers`, () => lab.kubeNode(node.name), 240_000);
}

/** Lets a held learner start and write data, but keeps the node from asking for its promotion until the undo. */
export async function startUnpromoted(lab: Lab, node: LabNode, release: Undo): Promise<Undo> {
  const undo = await node.faults.cut({ port: 2379 });
  await release();
  await startedLearner(lab, node);
  return undo;
}

/** Returns its ID as etcdctl prints it. The controller removes it, unless some Machine has no Node yet. */
export async function addDeadLearner(lab: Lab, address: string): Promise<string> {
  const request = { peerURLs: [peerUrl(address)], isLearner: true };
  const add = () => lab.etcd.call<{ member: { ID: string } }>('/v3/cluster/member/add', request);
  const { member } = await until('etcd takes a learner', add, 120_000, 500);
  return BigInt(member.ID).toString(16);
}

/** A megabyte to a key, as etcd allows little more. */
export async function fillEtcd(lab: Lab, megabytes: number): Promise<void> {
  const value = 'x'.repeat(1e6);
  for (let key = 0; key < megabytes; key++) await lab.etcd.put(`ballast/${Date.now()}-${key}`, value);
}

let proxies = 0;

/**
 * Puts a proxy between the node and a voter's client port. It passes everything on, but lets no reply to a
 * promotion through, bar the gateway's refusals. Returns a count of the replies that it has swallowed.
 */
export async function losePromotionReplies(lab: Lab, node: LabNode, voter: LabNode): Promise<() => number> {
  const { sandbox, network, root } = lab.site;
  const port = 12_379 + proxies++;
  const [config, identity, log] = ['cfg', 'pem', 'log'].map((kind) => join(LAB_FOLDER, `lossy-${port}.${kind}`)) as [
    string,
    string,
    string,
  ];
  const { cert, key } = await lab.issue({
    subject: '/CN=proxy',
    issuer: lab.pki.etcdCa,
    altNames: `IP:${voter.address}`,
  });
  const server = `server etcd ${voter.address}:2379 ssl verify none crt ${identity} source ${network.observer}`;
  writeFileSync(sandbox.outside(identity), cert + key);
  writeFileSync(
    sandbox.outside(config),
    `global
  maxconn 200
  nbthread 1
  log stdout format raw local0
defaults
  mode http
  timeout connect 2s
  timeout client 1m
  timeout server 1m
frontend lossy
  bind ${network.observer}:${port} ssl crt ${identity} alpn h2,http/1.1
  log global
  log-format "%[var(txn.lost)]"
  http-request set-var(txn.promotion) bool(true) if { path_end /MemberPromote /member/promote }
  http-response set-var(txn.lost) str(lost) if { var(txn.promotion) -m bool } { status 200 }
  http-response silent-drop if { var(txn.lost) -m found }
  use_backend grpc if { req.hdr(content-type) -m beg application/grpc }
  default_backend gateway
backend grpc
  ${server} alpn h2
backend gateway
  ${server}
`,
  );
  void sandbox.keepRunning([...fromRoot(root, 'usr/sbin/haproxy'), '-db', '-f', config], log);
  const rule = `ip daddr ${voter.address} tcp dport 2379 dnat to ${network.observer}:${port}`;
  await node.exec([
    'nft',
    `table ip lossy${port} {\nchain output {\ntype nat hook output priority -100;\n${rule}\n}\n}`,
  ]);
  return () => readFileSync(sandbox.outside(log), 'utf8').match(/^lost$/gm)?.length ?? 0;
}
