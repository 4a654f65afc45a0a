import { sideBySide } from '../engine/step.ts';
import { etcdImage } from '../etcd/installers/image.ts';
import { afterMemberHasStarted } from '../etcd/membership/hold.ts';
import { checkEtcdStep, removeLearner, resumeEtcd, watchLearner } from '../etcd/membership/steps.ts';
import { controlPlanePrepare } from '../steps/control-plane-prepare.ts';
import { earlyApiServer } from '../steps/early-api-server.ts';
import { etcdJoin } from '../steps/etcd-join.ts';
import { files } from '../steps/files.ts';
import { images, startPulls } from '../steps/images.ts';
import { kubelet } from '../steps/kubelet.ts';
import { kubeletStart } from '../steps/kubelet-start.ts';
import { markOnceLive } from '../steps/mark-control-plane.ts';
import { guardedBy, prerequisites } from '../steps/prerequisites.ts';
import { staticPods } from '../steps/static-pods.ts';
import { waitControlPlane } from '../steps/wait-control-plane.ts';
import type { Role } from './role.ts';

const prepare = [prerequisites, sideBySide(controlPlanePrepare, kubeletStart, startPulls)];
const joinEtcd = sideBySide(
  [sideBySide(etcdImage, images, checkEtcdStep), sideBySide(etcdJoin, earlyApiServer)],
  afterMemberHasStarted(kubelet),
);
const startControlPlane = [staticPods, sideBySide(waitControlPlane, markOnceLive)];

export const stackedEtcdControlPlaneJoin: Role = {
  plan: [sideBySide([files, resumeEtcd, prepare, joinEtcd], watchLearner), startControlPlane],
  onGivingUp: removeLearner,
};

export const externalEtcdControlPlaneJoin: Role = {
  plan: [files, prepare, sideBySide(guardedBy('control-plane', kubelet), images), startControlPlane],
};
