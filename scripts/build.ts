import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { bundleProgram, PROJECT_ROOT } from './image/bundle.ts';

const dist = join(PROJECT_ROOT, 'dist');
await rm(dist, { recursive: true, force: true });
await bundleProgram(dist);
