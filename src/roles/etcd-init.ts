import type { Plan } from '../engine/step.ts';
import type { Bootstrap } from '../steps/context.ts';
import { etcdadmInit, etcdCertificates } from '../steps/etcd/etcdadm.ts';
import { files } from '../steps/files.ts';
import { finish } from '../steps/finish.ts';
import { prerequisites } from '../steps/prerequisites.ts';

export const etcdInit: Plan<Bootstrap> = [files, prerequisites, etcdCertificates, etcdadmInit, finish];
