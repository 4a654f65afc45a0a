import { bundlesDiagnoses } from './bundles.ts';
import { clusterDiagnoses } from './cluster.ts';
import { etcdDiagnoses } from './etcd.ts';
import { hostDiagnoses } from './host.ts';
import { inputDiagnoses } from './input.ts';

export type CatalogueEntry = {
  meaning: string;
  cure: string;
  /** For what is normal for a while: the seconds it must last before a run counts as blocked by it. */
  patience?: number;
};

/** IDs are part of the public interface: add, never rename. docs/diagnoses.md is generated from this. */
export const catalogue = {
  ...etcdDiagnoses,
  ...clusterDiagnoses,
  ...hostDiagnoses,
  ...inputDiagnoses,
  ...bundlesDiagnoses,
} satisfies Record<string, CatalogueEntry>;

export type DiagnosisId = keyof typeof catalogue;
