import type { Plan } from '../engine/step.ts';
import type { Bootstrap } from '../steps/context.ts';
import { files } from '../steps/files.ts';
import { finish } from '../steps/finish.ts';
import { kubelet } from '../steps/kubelet.ts';
import { kubeletStart } from '../steps/kubelet-start.ts';
import { prerequisites } from '../steps/prerequisites.ts';

export const workerJoin: Plan<Bootstrap> = [files, prerequisites, kubeletStart, kubelet, finish];
