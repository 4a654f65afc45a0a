import { type BootImage, whyStock } from '../../../checks/cluster/bootstrap-image.ts';
import { DiagnosedError, type Diagnosis, diagnose } from '../../../diagnoses/diagnosis.ts';
import type { Cluster } from '../../reach/cluster.ts';
import { listNodeGroups, type NodeGroup, readMachineConfigs } from './groups.ts';
import { type Identify, kindByName } from './images.ts';
import { installedImages } from './installed.ts';

/** `image` is missing where the machine's config is. `runs` goes by the name: what a mirror served is not recorded. */
type MachineImage = { name: string; image?: string; runs: BootImage['runs'] };

type Group = Omit<NodeGroup, 'machines'> & { machines: MachineImage[]; installed?: Map<string, string> };

export type GroupStatus = Pick<Group, 'cluster' | 'namespace' | 'role' | 'name' | 'version' | 'machines'> & {
  verdict: 'ok' | 'short' | 'unknown' | 'not-bottlerocket';
  template?: BootImage;
  installed?: BootImage;
  diagnoses: Diagnosis[];
};

export async function readGroups(management: Cluster): Promise<Group[]> {
  const groups = await listNodeGroups(management);
  if (groups.length === 0) {
    throw new DiagnosedError(diagnose('not-a-management-cluster', `${management.name} manages no cluster.`));
  }
  const configOf = await readMachineConfigs(management, groups);
  const withImages = async (group: NodeGroup): Promise<Group> => ({
    ...group,
    installed: await installedImages(management, group.cluster),
    machines: group.machines.map((machine) => {
      const { image, mirror } = configOf(machine) ?? {};
      const runs = image ? kindByName(image) : 'unknown';
      return { name: machine.metadata.name, image, runs: mirror && runs === 'stock' ? 'unknown' : runs };
    }),
  });
  return Promise.all(groups.map(withImages));
}

/** With a `manifest`, which gives each minor's image, the group must have that image. Without one, it must have ours. */
export async function judgeGroup(
  group: Group,
  identify: Identify,
  manifest?: Map<string, string>,
): Promise<GroupStatus> {
  const { template: given, installed: bundles, ...identity } = group;
  const { version = '', machines } = group;
  if (given?.isBottlerocket === false) return { ...identity, verdict: 'not-bottlerocket', diagnoses: [] };
  if (!given?.image || !version) {
    return { ...identity, verdict: 'unknown', diagnoses: [unknown('Its template, image or version was not found.')] };
  }
  const next = bundles?.get(version);
  const template = await identify(given.image, given);
  const installed = next ? await identify(next, given) : undefined;
  const wanted = manifest?.get(version);

  const judge = (boot: BootImage, id: Diagnosis['id'], source: string): Diagnosis | undefined => {
    if (wanted && boot.image !== wanted) return diagnose(id, `${source} has ${boot.image}, not ${wanted}.`);
    if (wanted && !boot.cause) return undefined;
    if (boot.runs === 'other') return unknown(`${source} has ${boot.image}, which is not known to be ours.`);
    return whyStock(boot, id, source);
  };
  const judgeMachine = ({ name, image }: MachineImage): Diagnosis | undefined => {
    if (!image) return unknown(`The config of ${name} was not found, or names no image.`);
    // The template's own finding covers a machine of the same name, which a mirror does not replace.
    if (image === template.image) return undefined;
    return judge({ image, runs: kindByName(image) }, 'adopt-machines-differ', `Machine ${name}`);
  };
  const diagnoses = [
    manifest && !wanted ? unknown(`The manifest has no Kubernetes ${version}.`) : undefined,
    bundles && !installed ? unknown(`No installed Bundles has Kubernetes ${version} for it.`) : undefined,
    installed && judge(installed, 'adopt-bundles-differ', 'The installed Bundles'),
    judge(template, 'adopt-template-differs', 'The template'),
    ...machines.map(judgeMachine),
  ].filter((diagnosis) => diagnosis !== undefined);
  const unlessShort = diagnoses.length > 0 ? 'unknown' : 'ok';
  const verdict = diagnoses.some(({ id }) => shortfalls.test(id)) ? 'short' : unlessShort;
  return { ...identity, verdict, template, installed, diagnoses };
}

const shortfalls = /^adopt-(?:bundles-differ|template-differs|machines-differ|mirror-not-ours)$/;

function unknown(seen: string): Diagnosis {
  return diagnose('adopt-status-unknown', seen);
}
