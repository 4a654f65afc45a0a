import type { HostSettings } from '../bottlerocket/host-settings.ts';
import { nodeNameOf } from '../bottlerocket/kubelet.ts';
import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import type { InitConfig, JoinConfig, UserData } from '../input/user-data/user-data.ts';
import type { Kubeadm } from '../kubeadm/kubeadm.ts';
import type { Scope } from '../system/command.ts';

/** What a check looks through. `doctor` also serves on nodes that have no user-data of ours. */
export type Machine = Scope & { host: HostSettings; kubeadm: Kubeadm; userData?: UserData };

/** A check's result. Steps heed the problem; `doctor` shows all of it. */
export type Finding = { evidence: string; problem?: Diagnosis; skipped?: boolean };

export type Check = (machine: Machine) => Finding | Promise<Finding>;

export const fine = (evidence: string): Finding => ({ evidence });
export const skipped = (evidence: string): Finding => ({ evidence, skipped: true });
export const found = (problem: Diagnosis): Finding => ({ evidence: problem.seen, problem });

export async function nodeName(machine: Machine): Promise<string> {
  return nodeNameOf(await machine.host.kubernetes(machine));
}

export function joinConfigOf({ userData }: Machine): JoinConfig | undefined {
  return userData?.role === 'ControlPlaneJoin' || userData?.role === 'WorkerJoin' ? userData.config : undefined;
}

export function initConfigOf({ userData }: Machine): InitConfig | undefined {
  return userData?.role === 'ControlPlaneInit' ? userData.config : undefined;
}

export function kubeadmConfigOf(machine: Machine): InitConfig | JoinConfig | undefined {
  return initConfigOf(machine) ?? joinConfigOf(machine);
}
