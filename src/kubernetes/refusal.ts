import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { missingBinding } from './bindings.ts';

const webhookDown = /failed calling webhook/;
const denied = /admission webhook .* denied|denied request|AdmissionPolicy/;
const forbidden = /is forbidden: |\bUnauthorized\b/;
const unwell =
  /Internal error occurred|etcdserver: |too many requests|server is currently unable|server was unable to return|error on the server|Timeout: |connection (?:refused|reset)|connection lost|unexpected EOF|i\/o timeout|handshake timeout|Client\.Timeout|context deadline exceeded|object has been modified/i;

/** What a client's error says about the cluster, if it is the cluster that refused or failed. */
export function refusalIn(message: string): Diagnosis | undefined {
  return (
    admissionRefusalIn(message) ??
    missingBinding(message) ??
    (forbidden.test(message) || unwell.test(message) ? diagnose('cluster-refused', message) : undefined)
  );
}

export function admissionRefusalIn(message: string): Diagnosis | undefined {
  if (webhookDown.test(message)) return diagnose('webhook-down', message);
  return denied.test(message) ? diagnose('admission-denied', message) : undefined;
}
