import { sideBySide } from '../engine/step.ts';
import { etcdImage } from '../etcd/installers/image.ts';
import { afterMemberHasStarted } from '../etcd/membership/hold.ts';
import { checkEtcdStep, removeLearner, resumeEtcd } from '../etcd/membership/steps.ts';
import { controlPlanePrepare } from '../steps/control-plane-prepare.ts';
import { etcdJoin } from '../steps/etcd-join.ts';
import { files } from '../steps/files.ts';
import { kubelet } from '../steps/kubelet.ts';
import { kubeletStart } from '../steps/kubelet-start.ts';
import { markOnceLive } from '../steps/mark-control-plane.ts';
import { prerequisites } from '../steps/prerequisites.ts';
import { staticPods } from '../steps/static-pods.ts';
import { waitControlPlane } from '../steps/wait-control-plane.ts';
import type { Role } from './role.ts';

const prepare = [prerequisites, sideBySide(controlPlanePrepare, kubeletStart)];
const startControlPlane = [staticPods, sideBySide(waitControlPlane, markOnceLive)];

export const stackedEtcdControlPlaneJoin: Role = {
  plan: [
    files,
    resumeEtcd,
    prepare,
    sideBySide([sideBySide(etcdImage, checkEtcdStep), etcdJoin], afterMemberHasStarted(kubelet)),
    startControlPlane,
  ],
  onGivingUp: removeLearner,
};

export const externalEtcdControlPlaneJoin: Role = { plan: [files, prepare, kubelet, startControlPlane] };
