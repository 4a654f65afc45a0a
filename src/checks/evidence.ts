import type { EtcdHealth } from '../etcd/health/judge.ts';
import type { Api } from '../kubernetes/api.ts';
import type { Machine } from '../node/machine.ts';
import type { DryRun } from './cluster/admission.ts';
import type { EtcdAndNodes } from './cluster/etcd-members.ts';
import type { ClusterCertificates } from './cluster/expiry.ts';
import type { ClusterInfo } from './cluster/join-needs.ts';
import type { ControlPlane, Join } from './cluster/nodes.ts';
import type { ClusterVersions } from './cluster/skew.ts';
import type { Check, Findings } from './finding.ts';
import type { EtcdLook } from './node/etcd.ts';

/** What a check can ask for. */
export type Evidence = {
  /** The machine that this process runs on. */
  machine: Machine;
  /** The cluster's API, with whatever credentials are at hand. */
  api: { api: Api };
  /** The cluster's API, with the right to ask what others may do. */
  adminApi: { api: Api };
  etcd: EtcdHealth;
  /** The machine, with the look at etcd that `etcd` comes from. */
  etcdFromNode: Machine & { etcdLook: EtcdLook };
  etcdAndNodes: EtcdAndNodes;
  etcdAuth: { isEnabled: boolean };
  joins: Join[];
  controlPlanes: ControlPlane[];
  clusterCertificates: ClusterCertificates;
  clusterInfo: ClusterInfo;
  dryRuns: DryRun[];
  clusterVersions: ClusterVersions;
};

export type Need = keyof Evidence;

/** Gathers one kind of evidence and calls the check with it, or answers in its place if there is none. */
export type Source<Kind extends Need> = (check: Check<Evidence[Kind], Findings>) => Findings | Promise<Findings>;

/** The evidence that a caller can supply. */
export type Sources = { [Kind in Need]?: Source<Kind> };

/**
 * `prerequisites` is before kubeadm's first phase. `membership` is before a member is added, and before it is promoted.
 * `control-plane` is before a joining control plane gets its pods. `endpoint` is before a new cluster takes its endpoint.
 */
export type Stage = 'prerequisites' | 'membership' | 'control-plane' | 'endpoint';

export type Entry<Needs extends Need = Need> = {
  [Kind in Needs]: {
    name: string;
    /** The run, `doctor` and `preflight` each run every check whose evidence they can supply. */
    needs: Kind;
    check: Check<Evidence[Kind], Findings>;
    /** The stages at which a problem blocks the run. */
    guards?: Stage[];
    /** Narrows `guards` to the nodes that still need it. */
    when?: (machine: Machine) => boolean;
    /** The part of the check that no step waits for. The run makes it last, and only warns. */
    atFinish?: Check<Evidence[Kind], Findings>;
  };
}[Needs];
