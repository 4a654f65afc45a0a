import { problemAt } from '../checks/registry.ts';
import { guardedJoin } from '../etcd/membership/steps.ts';
import type { Step } from '../node/step.ts';

export const etcdJoin: Step = guardedJoin((context) => problemAt('membership', context));
