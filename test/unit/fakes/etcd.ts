import { SlowAnswerError } from '../../../src/system/errors.ts';

const refusal = (message) => ({ status: 400, body: JSON.stringify({ message }) });

function syncMetrics(syncs = [0.001]) {
  const bucket = (bound, count) => `etcd_disk_wal_fsync_duration_seconds_bucket{le="${bound}"} ${count}\n`;
  const bounds = Array.from({ length: 14 }, (_, power) => 2 ** power / 1000);
  const finite = bounds.map((bound) => bucket(bound, syncs.filter((seconds) => seconds <= bound).length));
  return finite.join('') + bucket('+Inf', syncs.length);
}

/** Stands in for the JSON gateways of an etcd cluster. A member's ID is the last number of its address. */
export class FakeEtcd {
  members = [];
  /** By address: `down`, `slow`, `user-auth`, `cut-off` from its peers, or `firewalled` from us alone. */
  troubles = {};
  hasQuorum = true;
  hasLeader = true;
  version = '3.5.21';
  /** The message with which every change is refused. */
  refusing = undefined;
  raftIndex = 100;
  appliedByLearner = 100;
  dbSize = 5e6;
  quota = 2 * 1024 ** 3;
  errors = [];
  changes = [];
  /** By address: the seconds that each sync has taken. */
  syncs = {};
  /** What any range of keys begins with. */
  firstValue = undefined;

  add(address, { name = `at-${address}`, isLearner = false, id = address.split('.')[3] } = {}) {
    const clientURLs = name ? [`https://${address}:2379`] : [];
    const member = { ID: id, name, peerURLs: [`https://${address}:2380`], clientURLs, isLearner };
    this.members.push(member);
    return member;
  }

  at(address) {
    return this.members.find(({ peerURLs }) => peerURLs[0] === `https://${address}:2380`);
  }

  answer({ hostname, pathname }, sent) {
    const member = this.at(hostname);
    const trouble = this.troubles[hostname];
    if (trouble === 'user-auth')
      return { status: 400, body: 'CommonName of client sending a request will be ignored\n' };
    if (trouble === 'slow') throw new SlowAnswerError('no answer in time');
    if (trouble === 'down' || trouble === 'firewalled' || !member?.name) throw new Error('connect ECONNREFUSED');
    const ok = (body) => ({
      status: 200,
      body: JSON.stringify({ header: { cluster_id: '99', member_id: member.ID }, ...body }),
    });
    const call = pathname.split('/').at(-1);
    if (call === 'status') {
      const { isLearner } = member;
      const leader = this.hasLeader ? this.members[0].ID : undefined;
      const raftAppliedIndex = isLearner ? this.appliedByLearner : this.raftIndex;
      const { raftIndex, dbSize, version, errors } = this;
      if (trouble === 'cut-off') return ok({ raftIndex: 3, raftAppliedIndex: 3, errors: ['etcdserver: no leader'] });
      return ok({ leader, isLearner, raftIndex, raftAppliedIndex, dbSize, version, errors });
    }
    if (call === 'metrics') return { status: 200, body: syncMetrics(this.syncs[hostname]) + this.#metrics(member) };
    if (call === 'list' && !sent.linearizable) return ok({ members: this.members });
    if (call === 'range' && sent.serializable)
      return ok({ kvs: this.firstValue && [{ value: this.firstValue.toString('base64') }] });
    if (member.isLearner) return refusal('etcdserver: rpc not supported for learner');
    if (!this.hasQuorum) throw new SlowAnswerError('no answer in time');
    if (call === 'list' || call === 'range') return ok({ members: this.members });
    this.changes.push({ call, at: performance.now() });
    if (this.refusing) return refusal(this.refusing);
    const target = this.members.find(({ ID }) => ID === sent.ID);
    if (call === 'add')
      this.add(new URL(sent.peerURLs[0]).hostname, { name: '', isLearner: sent.isLearner, id: this.#newId() });
    if (call === 'promote') target.isLearner = false;
    if (call === 'remove') this.members = this.members.filter((other) => other !== target);
    return ok({});
  }

  #metrics(own) {
    const hex = ({ ID }) => BigInt(ID).toString(16);
    const peers = this.members.filter((other) => other !== own && other.name);
    const series = peers.map((peer) => {
      const isLost = this.troubles[new URL(peer.peerURLs[0]).hostname] === 'down';
      return `etcd_network_active_peers{Local="${hex(own)}",Remote="${hex(peer)}"} ${isLost ? 0 : 1}`;
    });
    return [...series, `etcd_server_quota_backend_bytes ${this.quota.toExponential()}`].join('\n');
  }

  #newId() {
    return String(100 + this.changes.length);
  }
}

/** The start of a write-ahead log: a checksum frame, and one with the two IDs. Both are below 128. */
export function writeAheadLog(memberId, clusterId = 99) {
  const metadata = [0x08, 1, 0x1a, 4, 0x08, Number(memberId), 0x10, clusterId];
  return Buffer.from([4, 0, 0, 0, 0, 0, 0, 0x84, 8, 4, 0x10, 0, 0, 0, 0, 0, 8, 0, 0, 0, 0, 0, 0, 0, ...metadata]);
}
