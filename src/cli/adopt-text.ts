// Image names and digests are never folded, so that they can be pasted.
import type { TagSwitch } from '../workstation/adopt/mirror.ts';
import type { MirrorState } from '../workstation/adopt/mirror-state.ts';
import { wrap } from './output.ts';

type Image = { version: string; image: string; digest: string; existed: boolean };

export function describeImages(images: Image[], dryRun: boolean): string[] {
  const action = dryRun ? 'would push' : 'pushed';
  return [
    '',
    ...images.flatMap(({ version, image, digest, existed }) => [
      `${version}  ${existed ? 'unchanged' : action}`,
      `  ${image}`,
      `  ${digest}`,
    ]),
    ...(dryRun ? ['', 'This was a dry run: nothing was pushed, and no manifest was printed.'] : []),
  ];
}

export function describeSwitches(
  switches: TagSwitch[],
  { undo, dryRun }: { undo?: boolean; dryRun?: boolean },
): string[] {
  const what = undo ? 'the stock image' : 'bootstrapctl';
  const action = dryRun ? 'would serve' : 'now serves';
  const reminder = 'eksctl anywhere import images puts the stock image back. Run this command again after it.';
  return [
    ...switches.flatMap(({ version, name, from, to, kept, image }) => [
      `${version}  ${from === to ? 'already serves' : action} ${what}`,
      `  ${name}`,
      `  ${to}`,
      ...(kept ? [`  stock ${dryRun ? 'would be' : 'is'} kept as ${kept.slice(kept.lastIndexOf(':'))}`] : []),
      ...(image ? ['  for a rescue, use:', `  ${image}`] : []),
    ]),
    ...(dryRun ? ['', 'This was a dry run: nothing was changed.'] : []),
    ...(undo || dryRun ? [] : ['', ...wrap('Note: ', reminder)]),
  ];
}

export function describeMirror(states: MirrorState[]): string[] {
  return states.flatMap(({ version, name, serves, digest, release, settings = [] }) => {
    const what = {
      bootstrapctl: `bootstrapctl ${release}`,
      stock: 'the stock image',
      other: 'an image that is neither stock nor bootstrapctl',
      nothing: 'nothing',
    }[serves];
    const details = [name, ...(digest ? [digest] : []), ...settings];
    return [`${version}  serves ${what}`, ...details.map((detail) => `  ${detail}`)];
  });
}
