import { flagWords } from '../diagnoses/commands.ts';
import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import type { Target, TargetFlags } from '../workstation/cluster/access/target.ts';
import type { NodeRow } from '../workstation/cluster/nodes/rows.ts';
import type { RescueOutcome } from '../workstation/cluster/remote/rescue.ts';
import type { RunStatus } from '../workstation/cluster/remote/run-status.ts';
import { describeDiagnosisIn, paint, quote, wrap } from './output.ts';
import type { Workstation } from './workstation.ts';

const remarks: Partial<Record<NodeRow['state'], string>> = {
  finished: 'Its last run succeeded. If the node bears that out, nothing will be changed.',
  joined: 'It looks complete from outside. If the run finds that too, only the source changes.',
  running: 'A run of ours is at work on it. That run will be restarted, and resumes where it was.',
};

export function describePlan(row: NodeRow, target: Target, image: string): string[] {
  const { name, role, state, etcd, diagnosis, node } = row;
  const findings = [
    diagnosis ? !diagnosis.reported && diagnosis.seen : remarks[state],
    node?.cordoned && 'It is cordoned, so no etcd member will be added or promoted until it is uncordoned.',
  ];
  return [
    ...wrap('Cluster: ', `${target.name} (${target.server})`),
    ...wrap('Node:    ', `${name} (${role}, ${node?.version}; etcd member: ${etcd})`),
    ...wrap('Found:   ', [`${state}.`, ...findings].filter(Boolean).join(' ')),
    ...(diagnosis?.reported ? quote('         ', diagnosis.seen) : []),
    ...wrap('Image:   ', image),
    '',
    'The plan:',
    ...wrap('  1. ', 'Start a pod on the node, in kube-system. It has full power over the host.'),
    ...wrap('  2. ', "Check that the image has bootstrapctl, and the kubeadm of the node's minor."),
    ...wrap(
      '  3. ',
      'Switch the kubeadm-bootstrap container to the image, and enable it. If it does not start, put the old source back.',
    ),
    ...wrap('  4. ', 'Follow the run to its end, and delete the pod.'),
    '',
  ];
}

/** Returns a function that takes each status, and tells what is new in it. */
export function narrateRun(
  say: (lines: string[]) => void,
  progress: Workstation['progress'],
  flags: TargetFlags,
): (status: RunStatus) => void {
  const toldSteps = new Set<string>();
  let toldBlock: Diagnosis['id'] | undefined;
  return ({ state, steps, diagnosis, alive }) => {
    for (const { name } of steps.filter((step) => step.state === 'done' && !toldSteps.has(step.name))) {
      toldSteps.add(name);
      say([`  ${paint('green', 'done')}  ${name}`]);
    }
    const block = state === 'blocked' ? diagnosis : undefined;
    if (block && block.id !== toldBlock) {
      const heading = `${paint('red', 'BLOCKED')}. The run goes on by itself once this cause is removed.`;
      say([heading, ...describeDiagnosisIn(flags, block)]);
    }
    toldBlock = block?.id;
    const current = steps.find((step) => step.state === 'blocked' || step.state === 'running');
    const activity = [current?.name, current?.waitingFor].filter(Boolean).join(': waiting for ');
    progress(alive ? activity : 'the run has stopped; waiting for the host to start it again');
  };
}

export function describeEnding(name: string, { outcome, status }: RescueOutcome, flags: TargetFlags): string[] {
  const command = (words: string): string => `  bootstrapctl ${words}${flagWords(flags)} --node ${name}`;
  const explain = (diagnosis: Diagnosis): string[] => describeDiagnosisIn(flags, diagnosis);
  switch (outcome) {
    case 'already-finished':
      return wrap('', `${name} is finished already. Nothing was changed.`);
    case 'succeeded':
      return [`${paint('green', 'SUCCEEDED')}: ${name} is finished.`, ...status.warnings.flatMap(explain)];
    case 'failed':
      return [
        `${paint('red', 'FAILED')}: ${name}`,
        ...(status.diagnosis ? explain(status.diagnosis) : []),
        'Once that cause is removed, run:',
        command('retry'),
      ];
    case 'unfinished':
      return [
        `The run was ${status.state} when last seen, and was not stopped. To follow it:`,
        command('status --watch'),
      ];
  }
}
