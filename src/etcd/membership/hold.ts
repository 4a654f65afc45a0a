import { waitingUntimed } from '../../engine/step.ts';
import type { Context, Step, StepLogic } from '../../node/step.ts';
import { identifyData } from '../client/data-directory.ts';
import { longestHold, mayRegister } from './decide.ts';
import { observe } from './observe.ts';
import { requireSite } from './site.ts';

/** Holds the kubelet in standalone mode until our member has its name, or Cluster API would remove the member. */
export function afterMemberHasStarted(kubelet: Step & StepLogic): Step {
  return {
    name: kubelet.name,
    begin() {
      const since = performance.now();
      return {
        async look(context) {
          const mustWait = await isHeld(context, performance.now() - since);
          return mustWait ? waitingUntimed('our etcd member to start') : kubelet.look(context);
        },
      };
    },
  };
}

async function isHeld(context: Context, heldFor: number): Promise<boolean> {
  if (!(await context.host.kubernetes(context))['standalone-mode']) return false;
  // A member has data before it has a name, so until then the cluster need not be asked.
  const hasData = identifyData(context.files, requireSite(context).dataDir) !== 'none';
  if (!hasData && heldFor < longestHold) return true;
  return !mayRegister(await observe(context, 'check'), heldFor);
}
