import type { ActionOf } from '../../diagnoses/actions.ts';
import type { Survey } from '../client/survey.ts';

export type Installer = ActionOf<'remove-member'>['installer'];

/**
 * What is known of a member's machine, apart from etcd.
 * `here`: we are running on it.
 * `up`: its kubelet reports to the cluster.
 * `replaced`: its address belongs to another machine now.
 * `gone`: neither its Machine nor its Node exists.
 */
export type MachineState = 'here' | 'up' | 'replaced' | 'gone';

/** All that a judgement of etcd rests on. What is missing counts as not known. */
export type EtcdEvidence = Survey & {
  installer: Installer;
  /** By member ID. */
  machines?: Map<string, MachineState>;
};
