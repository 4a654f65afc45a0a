import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import * as decisions from '../../../src/etcd/decide.ts';
import { Cluster, peerUrl } from './model.ts';
import { parameters, properties } from './simulation.ts';

const { decide, decideWithdrawal } = decisions;

describe('under lost, late and stale answers, crashes and other actors', () => {
  test('no voter is removed, no foreign member touched, no live data moved, and done is true', () => {
    fc.assert(properties.safety(decisions), parameters);
  });

  test('the join finishes once the faults stop', () => {
    fc.assert(properties.joins(decisions), parameters);
  });

  test('giving up leaves no learner once the faults stop', () => {
    fc.assert(properties.withdraws(decisions), parameters);
  });
});

describe('the model catches a decision that', () => {
  const trusting = (seen) => ({ ...seen, list: seen.list && { ...seen.list, linearizable: true } });
  const nameless = (seen) => ({
    ...seen,
    list: seen.list && { ...seen.list, members: seen.list.members.map((member) => ({ ...member, name: '' })) },
  });
  test.each([
    ['believes a stale list', { decide: (seen) => decide(trusting(seen)) }, /second member|listed member's data/],
    ['adopts a started member', { decide: (seen) => decide(nameless(seen)) }, /another machine's member/],
    ['races a promotion', { decideWithdrawal: (seen) => decideWithdrawal(seen, false) }, /a voter was removed/],
    [
      'withdraws by a stale list',
      { decideWithdrawal: (seen, mayLand) => decideWithdrawal(trusting(seen), mayLand) },
      /left behind|a voter was removed/,
    ],
  ])('%s', (_, mutation, violation) => {
    const result = fc.check(properties.safety({ ...decisions, ...mutation }), { ...parameters, endOnFailure: true });
    expect(result.errorInstance?.message).toMatch(violation);
  });
});

test.each([
  [{ reusedAddress: 'voter' }, { because: 'reused-address', member: { name: 'old' } }],
  [{ leftover: 'other-address' }, { because: 'address-changed', member: { name: 'moved' } }],
  [{ leftover: 'other-cluster' }, { because: 'foreign-etcd-data' }],
])('stops at %o and names the cause', (start, stop) => {
  expect(decide(new Cluster({ voters: 3, ...start }).observe('fresh'))).toMatchObject({ next: 'stop', ...stop });
});

test('touches nothing while the data cannot be identified', () => {
  const seen = { ...new Cluster({ voters: 1 }).observe('fresh'), data: 'unreadable' };
  expect(decide(seen)).toEqual({ next: 'stop', because: 'foreign-etcd-data' });
});

test('starts a voter that took the quorum with it', () => {
  const cluster = new Cluster({ voters: 1 });
  const id = cluster.add(peerUrl, false);
  const seen = cluster.observe('fresh');
  expect(seen.list.linearizable).toBe(false);
  expect(decide(seen)).toMatchObject({ next: 'start-member', member: { id } });
});

test('is not done while its voter serves no linearizable read', () => {
  const cluster = new Cluster({ voters: 3 });
  cluster.add(peerUrl, false);
  cluster.manifest = cluster.peerUrls;
  cluster.runEtcd();
  const seen = cluster.observe('fresh');
  expect(decide(seen).next).toBe('done');
  expect(decide({ ...seen, local: { ...seen.local, servesReads: false } }).next).toBe('await-health');
  expect(decide({ ...seen, local: { ...seen.local, memberId: 'other' } }).next).toBe('await-health');
});

test('a learner waits out a lost quorum as a block, which costs no attempt', () => {
  const cluster = new Cluster({ voters: 3 });
  cluster.add(peerUrl, true);
  cluster.manifest = cluster.peerUrls;
  expect(decide(cluster.observe('fresh')).next).toBe('await-start');
  expect(decide(cluster.observe(0))).toEqual({ next: 'stop', because: 'etcd-no-quorum' });
});
