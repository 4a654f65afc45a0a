import { initConfigOf, kubeadmConfigOf } from '../checks/machine.ts';
import { marksOf, ownNode, wantsRoleTaint } from '../checks/node.ts';
import { diagnose } from '../diagnoses/diagnosis.ts';
import { now } from '../engine/state.ts';
import { act, blocked, done } from '../engine/step.ts';
import { markPhase, skippingForFallback } from '../kubeadm/phases.ts';
import type { BootstrapStep, Context } from './context.ts';
import { clusterPhase, withCluster } from './kubeadm-call.ts';

export const markControlPlane: BootstrapStep = {
  name: 'mark-control-plane',
  async look(context) {
    const { skipPhases = [] } = kubeadmConfigOf(context) ?? {};
    const isSkipped = skipPhases.some((phase) => phase.endsWith('mark-control-plane'));
    const node = await ownNode(context);
    if (!node) return blocked(diagnose('node-not-registered', 'The Node has been deleted since it registered.'));

    const { fallback } = context.journal.state;
    if (fallback && !fallback.completedAt) {
      return act("kubeadm's join with --skip-phases", () => runFallback(context, fallback.evidence, isSkipped));
    }
    if (isSkipped) return done('in skipPhases');
    // Other taints are set with these, but may be lifted at once by whoever they wait for.
    const { role, taint, byKubeadm } = marksOf(node);

    if (role && byKubeadm && (taint || !wantsRoleTaint(context)))
      return done(fallback && 'by the --skip-phases fallback');
    const phase = initConfigOf(context) ? ['init', 'phase'] : ['join', 'phase', 'control-plane-join'];
    return act("kubeadm's mark-control-plane", () => clusterPhase(context, [...phase, 'mark-control-plane']));
  },
};

async function runFallback(context: Context, evidence: string, skipsMark: boolean): Promise<void> {
  const choose = (phases: string[]) => [...skippingForFallback(phases), ...(skipsMark ? [markPhase] : [])];
  await withCluster(context, {}, (call) => context.kubeadm.joinSkipping(choose, call));
  context.journal.update({ fallback: { evidence, completedAt: now() } });
}
