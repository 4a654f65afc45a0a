import { type Plan, sideBySide } from '../engine/step.ts';
import type { Bootstrap } from '../steps/context.ts';
import { checkEtcd } from '../steps/etcd/check.ts';
import { etcdadmJoin, etcdCertificates } from '../steps/etcd/etcdadm.ts';
import { etcdImage } from '../steps/etcd/image.ts';
import { files } from '../steps/files.ts';
import { finish } from '../steps/finish.ts';
import { prerequisites } from '../steps/prerequisites.ts';

export const etcdJoin: Plan<Bootstrap> = [
  files,
  prerequisites,
  sideBySide(etcdCertificates, etcdImage),
  checkEtcd,
  etcdadmJoin,
  finish,
];
