import { sideBySide } from '../engine/step.ts';
import { etcdImage } from '../etcd/installers/image.ts';
import { checkEtcdStep, removeLearner, watchLearner } from '../etcd/membership/steps.ts';
import { etcdJoin } from '../steps/etcd-join.ts';
import { etcdadmCertificates } from '../steps/etcdadm-certificates.ts';
import { files } from '../steps/files.ts';
import { prerequisites } from '../steps/prerequisites.ts';
import type { Role } from './role.ts';

export const etcdadmJoin: Role = {
  plan: sideBySide(
    [files, prerequisites, sideBySide(etcdadmCertificates, etcdImage), checkEtcdStep, etcdJoin],
    watchLearner,
  ),
  onGivingUp: removeLearner,
};
