import type { DiagnosisId } from '../diagnoses/catalogue.ts';

const ofMembers = ['etcd-voters', 'etcd-learners'];

/** Each of these makes the named checks fail too, and the cures of those would mislead. */
const consequences: Partial<Record<DiagnosisId, string[]>> = {
  'address-lost': ['local-api-server', 'static-pods', 'etcd', ...ofMembers, 'kubelet-serving'],
  'voter-unhealthy': ['etcd-voters'],
  'reused-address': ofMembers,
  'address-changed': ofMembers,
  'foreign-etcd-data': ofMembers,
  'member-removed': ['local-api-server', 'static-pods'],
  'kubelet-standalone': ['kubelet-serving'],
};

/** Whether the problem is reason enough for the named check to fail. */
export function explainsCheck(problem: DiagnosisId, check: string): boolean {
  return consequences[problem]?.includes(check) ?? false;
}
