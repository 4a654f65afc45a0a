import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { judgeEtcd } from '../../../../src/etcd/health/judge.ts';
import { learnerProblem, voterProblem } from '../../../../src/etcd/health/problems.ts';
import { memberNamed, statusOf } from './evidence.ts';

// Each paragraph of a transcript has events, a line of dashes, and the judgement after them. `vitest -u` rewrites those.

const folder = join(import.meta.dirname, 'transcripts');

const events = {
  /** `voters a b c` begins a cluster in which all is well. */
  voters(readers, ...ids) {
    const list = { members: ids.map((id) => memberNamed(id)), linearizable: true };
    const statuses = new Map(ids.map((id) => [id, statusOf()]));
    const unasked = { silences: new Map(), peers: new Map(), machines: new Map() };
    Object.assign(readers, { installer: 'kubeadm', askedAt: 0, now: 0, list, statuses, ...unasked });
  },
  learner: ({ list }, id, state) => list.members.push(memberNamed(id, { isLearner: true, isStarted: !state })),
  /** `answers a 3 no-leader` gives the index that it has applied, of 100. */
  answers({ statuses, silences }, id, index, flag) {
    statuses.set(id, statusOf({ index: Number(index), hasLeader: !flag }));
    silences.delete(id);
  },
  silent({ statuses, silences }, id, how) {
    statuses.delete(id);
    silences.set(id, how);
  },
  unasked({ statuses, silences }, id) {
    statuses.delete(id);
    silences.delete(id);
  },
  /** `peers a b c` is what the metrics of a say. */
  peers: ({ peers }, id, ...others) => peers.set(id, others),
  machine: ({ machines }, id, state) => machines.set(id, state),
  list: ({ list }, kind) => Object.assign(list, { linearizable: kind === 'linearizable' }),
  seconds: (readers, seconds) => Object.assign(readers, { now: seconds * 1000 }),
};

function judgement(readers) {
  const health = judgeEtcd(readers, readers.now);
  const { members, margin, cure, veto } = health;
  const problems = [voterProblem(health), learnerProblem(health)].filter(Boolean);
  return [
    ...members.flatMap(({ id, standing, reason }) => (standing === 'healthy' ? [] : `${id} ${standing}: ${reason}`)),
    `margin ${margin}`,
    ...problems.map(({ id, action }) => `[${id}]${action ? ' with the command' : ''}`),
    cure ? `remove ${cure.memberId} through ${cure.through.name}` : `remove nothing${veto ? ` (${veto})` : ''}`,
  ];
}

test.each(readdirSync(folder))('%s', async (name) => {
  const path = join(folder, name);
  const readers = {};
  const paragraphs = readFileSync(path, 'utf8').trim().split('\n\n');
  const replayed = paragraphs.map((paragraph) => {
    const lines = paragraph.split('\n----')[0].split('\n');
    for (const [event, ...words] of lines.map((line) => line.split(' '))) {
      if (event !== '#') events[event](readers, ...words);
    }
    return [...lines, '----', ...judgement(readers)].join('\n');
  });
  await expect(`${replayed.join('\n\n')}\n`).toMatchFileSnapshot(path);
});
