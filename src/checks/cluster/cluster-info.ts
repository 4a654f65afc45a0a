import { diagnose } from '../../diagnoses/diagnosis.ts';
import { type Finding, fine, found } from '../finding.ts';

export type ClusterInfo = {
  /** The data of the ConfigMap, if it exists. */
  data?: Record<string, string>;
  /** A Node whose API server refuses anonymous requests. */
  closedOn?: string;
};

export function checkClusterInfo({ data, closedOn }: ClusterInfo): Finding {
  if (!data?.kubeconfig) {
    const lack = data ? 'no kubeconfig in the ConfigMap' : 'no ConfigMap';
    return found(diagnose('config-map-missing', `The cluster has ${lack} cluster-info in kube-public.`));
  }
  if (!closedOn) return fine('It is there, with a kubeconfig.');
  const seen = `The API server on ${closedOn} has --anonymous-auth=false, so a join cannot read cluster-info.`;
  return found(diagnose('anonymous-auth-disabled', seen));
}
