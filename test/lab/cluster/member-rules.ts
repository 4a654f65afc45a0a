import type { Member } from './clients.ts';

// The rules by which the control-plane controller of Cluster API 1.13.2 removes etcd members.

/** A control-plane Machine, as far as those rules look at it. */
export interface MachineRecord {
  /** Set for good once a Node has the Machine's providerID. */
  nodeName?: string;
  isDeleting: boolean;
}

/** A member that no Machine's Node is named after. While a Machine has no Node, any member might be its own. */
export function orphanAmong(members: Member[], machines: MachineRecord[]): Member | undefined {
  const nodeNames = machines.map(({ nodeName }) => nodeName);
  if (nodeNames.length === 0 || nodeNames.includes(undefined)) return undefined;
  return members.find(({ name }) => !nodeNames.includes(name));
}

/** Whether the members that stay have a quorum and no learner. A member with no name counts as a learner. */
export function survivesRemoval(name: string, members: Member[], machines: MachineRecord[]): boolean {
  const staying = members.filter((member) => member.name !== name);
  if (staying.some((member) => member.isLearner || !member.name)) return false;
  const isLeaving = (member: Member) => machines.some((one) => one.isDeleting && one.nodeName === member.name);
  const healthy = staying.filter((member) => !isLeaving(member));
  return healthy.length > staying.length / 2;
}

/** Whether each Machine has its voter, and there is no other member. */
export function isSettled(members: Member[], machines: MachineRecord[]): boolean {
  const hasVoter = ({ nodeName }: MachineRecord) => members.some((one) => one.name === nodeName && !one.isLearner);
  return members.length === machines.length && machines.every((machine) => !machine.isDeleting && hasVoter(machine));
}
