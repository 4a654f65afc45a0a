import * as z from 'zod';
import { boundedList } from './objects.ts';

const text = z.string().nullish();
const reference = z.object({ kind: text, name: text }).nullish();
const machines = z.object({ machineGroupRef: reference });

/** The fields of a Cluster that name the objects whose changes its controller also acts on. */
export const parentSchema = z.object({
  spec: z.object({
    datacenterRef: reference,
    gitOpsRef: reference,
    identityProviderRefs: boundedList(reference).nullish(),
    controlPlaneConfiguration: machines.nullish(),
    externalEtcdConfiguration: machines.nullish(),
    workerNodeGroupConfigurations: boundedList(machines).nullish(),
  }),
  status: z.object({ childrenReconciledGeneration: text }).nullish(),
});

export type Child = { kind: string; name: string; generation?: string | null };

export type ChildChange = {
  changing: boolean;
  /** The kinds that the file lacks, if a change cannot be ruled out without them. */
  unlisted: string[];
};

/** These providers have further children, which a machine config names. */
const providersWithGrandchildren = /^(?:Snow|Tinkerbell)/;

/** The controller records the sum of the children's generations once it has finished with them. */
export function childChange({ spec, status }: z.infer<typeof parentSchema>, listed: Child[]): ChildChange {
  const reconciled = Number(status?.childrenReconciledGeneration);
  if (!reconciled) return { changing: false, unlisted: [] };

  const groups = [spec.controlPlaneConfiguration, spec.externalEtcdConfiguration, spec.workerNodeGroupConfigurations];
  const machineConfigs = groups.flat().map((group) => group?.machineGroupRef);
  const references = [spec.datacenterRef, spec.gitOpsRef, ...(spec.identityProviderRefs ?? []), ...machineConfigs];
  // Node groups may share a machine config, which then counts once.
  const distinct = new Map(references.flatMap((one) => (one?.kind ? [[`${one.kind}/${one.name}`, one]] : [])));

  let leastSum = 0;
  const unlisted = new Set<string>();
  for (const { kind, name } of distinct.values()) {
    const generation = Number(listed.find((child) => child.kind === kind && child.name === name)?.generation);
    if (!generation) unlisted.add(kind ?? '');
    // Every object has a generation of at least 1.
    leastSum += generation || 1;
  }
  if (leastSum > reconciled) return { changing: true, unlisted: [] };
  const isWhole = unlisted.size === 0 && !providersWithGrandchildren.test(spec.datacenterRef?.kind ?? '');
  return { changing: isWhole && leastSum !== reconciled, unlisted: [...unlisted] };
}
