import { firstMember } from '../etcd/membership/first-member.ts';
import { etcdadmCertificates } from '../steps/etcdadm-certificates.ts';
import { files } from '../steps/files.ts';
import { prerequisites } from '../steps/prerequisites.ts';
import type { Role } from './role.ts';

export const etcdadmInit: Role = { plan: [files, prerequisites, etcdadmCertificates, firstMember] };
