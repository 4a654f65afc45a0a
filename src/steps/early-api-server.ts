import { holdsStaticPodWith } from '../bottlerocket/kubelet-files.ts';
import { disablePods, renderedManifest } from '../bottlerocket/static-pods.ts';
import { act, done, waiting, waitingUntimed } from '../engine/step.ts';
import { identifyData } from '../etcd/client/data-directory.ts';
import type { LocalMember } from '../etcd/local/own-member.ts';
import { requireSite } from '../etcd/local/site.ts';
import { askLocalMember } from '../etcd/local/view.ts';
import { readManifest } from '../kubeadm/outputs.ts';
import { type Context, handOverMissing, type Step } from '../node/step.ts';

const key = 'kube-apiserver';
/** An API server that cannot write to etcd exits after 30 s, and the kubelet then backs off for up to five minutes. */
const longestHeadStart = 25_000;
/** The kubelet gives a pod this long to stop before it kills it, so only a longer wait counts against the step. */
const gracePeriod = 30_000;

/**
 * Lets the API server do its slow start while the Node registers. It serves nothing until our learner is promoted.
 * If that takes long, the pod is taken back, and `static-pods` hands it over again.
 */
export const earlyApiServer: Step = {
  name: 'start-api-server',
  begin() {
    let renderedAt: number | undefined;
    let takenBackAt: number | undefined;
    return {
      async look(context) {
        const { files, state } = context;
        const isRendered = renderedManifest(files, key) !== undefined;
        if (renderedAt !== undefined && !isRendered) {
          // Identical manifests share a pod UID. Wait for the teardown, or the kubelet may kill the next one.
          if (!holdsStaticPodWith(files, key)) return done('put off until after the promotion');
          takenBackAt ??= performance.now();
          return (performance.now() - takenBackAt < gracePeriod ? waitingUntimed : waiting)(`${key} to stop`);
        }
        if (state.member?.role === 'voter') return done();
        if (!isRendered) {
          const manifest = (await localMember(context)) && readManifest(files, key);
          return (
            (manifest && handOverMissing(context, { [key]: manifest })) || waitingUntimed('our etcd member to start')
          );
        }
        renderedAt ??= performance.now();
        if (performance.now() - renderedAt < longestHeadStart) return waitingUntimed('our learner to be promoted');
        const isVoter = (await localMember(context))?.isLearner === false;
        return isVoter ? done() : act(`taking ${key} back`, (writers) => disablePods(writers, [key]));
      },
    };
  },
};

async function localMember(context: Context): Promise<LocalMember | undefined> {
  const site = requireSite(context);
  return identifyData(context.files, site.dataDir) === 'none' ? undefined : askLocalMember(site);
}
