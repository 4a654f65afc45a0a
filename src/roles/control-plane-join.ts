import { type Plan, sideBySide } from '../engine/step.ts';
import type { Bootstrap } from '../steps/context.ts';
import { controlPlanePrepare } from '../steps/control-plane-prepare.ts';
import { checkEtcd } from '../steps/etcd/check.ts';
import { etcdImage } from '../steps/etcd/image.ts';
import { etcdJoin } from '../steps/etcd/join.ts';
import { ifStacked } from '../steps/etcd/observe.ts';
import { resumeEtcd } from '../steps/etcd/resume.ts';
import { files } from '../steps/files.ts';
import { finish } from '../steps/finish.ts';
import { kubelet } from '../steps/kubelet.ts';
import { kubeletStart } from '../steps/kubelet-start.ts';
import { markControlPlane } from '../steps/mark-control-plane.ts';
import { prerequisites } from '../steps/prerequisites.ts';
import { staticPods } from '../steps/static-pods.ts';
import { waitControlPlane } from '../steps/wait-control-plane.ts';

export const controlPlaneJoin: Plan<Bootstrap> = [
  files,
  resumeEtcd,
  prerequisites,
  sideBySide(controlPlanePrepare, kubeletStart),
  sideBySide([kubelet, etcdImage], ifStacked(checkEtcd)),
  ifStacked(etcdJoin),
  staticPods,
  waitControlPlane,
  markControlPlane,
  finish,
];

export const externalEtcdControlPlaneJoin: Plan<Bootstrap> = [
  files,
  prerequisites,
  sideBySide(controlPlanePrepare, kubeletStart),
  kubelet,
  staticPods,
  waitControlPlane,
  markControlPlane,
  finish,
];
