import { files } from '../steps/files.ts';
import { kubelet } from '../steps/kubelet.ts';
import { kubeletStart } from '../steps/kubelet-start.ts';
import { prerequisites } from '../steps/prerequisites.ts';
import type { Role } from './role.ts';

export const workerJoin: Role = { plan: [files, prerequisites, kubeletStart, kubelet] };
