import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import { admissionRefusalIn } from '../kubernetes/refusal.ts';
import type { Machine } from './machine.ts';

const aboutRegistering = /Unable to register node|certificate signing request/;

/** For a machine without a Node: whether a webhook or policy refused the kubelet's latest try to get one. */
export async function registrationRefusal(machine: Machine): Promise<Diagnosis | undefined> {
  const errors = await machine.kubelet.recentErrors(machine);
  const latest = errors.findLast(({ message }) => aboutRegistering.test(message));
  const refusal = latest && admissionRefusalIn(latest.message);
  return refusal && { ...refusal, seen: `The kubelet cannot register its Node: ${latest.quote}` };
}
