import type { Finding } from '../../../checks/finding.ts';
import type { Diagnosis } from '../../../diagnoses/diagnosis.ts';
import type { Cluster } from '../access/cluster.ts';
import type { EtcdView } from '../etcd-view.ts';
import type { NodesLook } from '../nodes/look.ts';

/** What a check is given. Each look is taken once, and a check waits only for those that it needs. */
export type Subject = {
  cluster: Cluster;
  etcd: Promise<EtcdView>;
  look: Promise<NodesLook>;
  /** The minor version that the control plane is to be upgraded to. */
  targetMinor?: number;
};

/** A warning deserves attention, but would not stop a rollout. */
export type Verdict = Finding | { result: 'warning'; evidence: string; problem: Diagnosis };

export type PreflightCheck = (subject: Subject) => Promise<Verdict | Verdict[]>;

export function warning(problem: Diagnosis): Verdict {
  return { result: 'warning', evidence: problem.seen, problem };
}
