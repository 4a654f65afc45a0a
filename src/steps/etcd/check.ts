import { explainStop, obstacle } from '../../checks/etcd-obstacles.ts';
import { blocked, done } from '../../engine/step.ts';
import { decide, ownMember } from '../../etcd/decide.ts';
import { skippingAllBut } from '../../kubeadm/phases.ts';
import type { BootstrapStep } from '../context.ts';
import { withCluster } from '../kubeadm-call.ts';
import { observe } from './observe.ts';

export const checkEtcd: BootstrapStep = {
  name: 'check-etcd',
  async look(context) {
    const view = await observe(context);
    const decision = decide(view);
    if (decision.next === 'stop') return blocked(await explainStop(context, view, decision));
    if (!view.list || ownMember(view)) return done('our member exists');
    const problem = await obstacle(context, view.site, view.list);
    if (problem) return blocked(problem);
    if (view.site.kind === 'etcdadm') return done();
    const choose = (phases: string[]) => skippingAllBut(phases, ['check-etcd']);
    const run = () => withCluster(context, {}, (call) => context.kubeadm.joinSkipping(choose, call));
    return context.once("kubeadm's check-etcd", run) ?? done();
  },
};
