import { createHash } from 'node:crypto';

const FAULTS = [
  'crash-resume',
  'reboot-resume',
  'lost-promote-reply',
  'learner-removed',
  'partition',
  'slow-pull',
  'concurrent-joins',
  'api-flaky',
  'token-expired-late',
] as const;

export interface Plan {
  faults: Set<(typeof FAULTS)[number]>;
  /** Most faults have an early form and a late one, such as a reboot before or after the promotion. */
  late: boolean;
  /** Milliseconds from the start to the first kill. */
  delay: number;
  /** Whether the old node is retired afterwards, as in an upgrade, instead of the new one. */
  replaces: boolean;
}

/** One to three faults. The same seed always gives the same plan. */
export function planFor(seed: number): Plan {
  const draw = (what: string) => createHash('sha256').update(`${seed} ${what}`).digest().readUInt32BE();
  const shuffled = FAULTS.toSorted((a, b) => draw(a) - draw(b));
  return {
    faults: new Set(shuffled.slice(0, 1 + (draw('count') % 3))),
    late: draw('late') % 2 === 0,
    delay: draw('delay') % 2500,
    replaces: draw('replaces') % 8 === 0,
  };
}
