import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { oneLine } from '../../src/diagnoses/diagnosis.ts';
import { readUserData } from '../../src/input/user-data/read.ts';
import { otherProgramsRules } from '../../src/input/user-data/rules/index.ts';
import { type ConfigVersion, type GeneratedConfig, generatedConfigs } from '../lab/generated-configs.ts';
import { scenario } from '../lab/index.ts';
import type { Lab } from '../lab/lab.ts';
import { LAB_FOLDER } from '../lab/machine/sandbox.ts';

const FIRST_MINOR_WITH_V1BETA4 = 31;

function ourObjection({ role, text }: GeneratedConfig): string | undefined {
  const path = role === 'ControlPlaneInit' ? '/tmp/kubeadm.yaml' : '/tmp/kubeadm-join-config.yaml';
  const userData = JSON.stringify({ runcmd: role, write_files: [{ path, content: text }] });
  const result = readUserData(Buffer.from(userData), 'node', otherProgramsRules);
  return result.ok ? undefined : result.problems.map(oneLine).join('; ');
}

/** kubeadm runs in the lab's namespaces, because it would look a missing version up on the internet. */
async function kubeadmObjection({ site, release }: Lab, { text }: GeneratedConfig): Promise<string | undefined> {
  const file = join(LAB_FOLDER, 'generated.yaml');
  writeFileSync(site.sandbox.outside(file), text);
  const command = [join(release.folder, 'kubeadm'), 'config', 'validate', '--config', file];
  const { exitCode, stderr } = await site.sandbox.run(command, { reject: false });
  return exitCode === 0 ? undefined : stderr;
}

export default scenario(
  { about: '`validate` and `kubeadm config validate` agree on generated configs' },
  async (lab) => {
    const versions: ConfigVersion[] =
      lab.release.minor < FIRST_MINOR_WITH_V1BETA4 ? ['v1beta3'] : ['v1beta3', 'v1beta4'];
    const configs = versions.flatMap((version) => [...generatedConfigs(version, lab.release.version)]);
    const disagreements: string[] = [];
    let accepted = 0;
    for (const config of configs) {
      const ours = ourObjection(config);
      const theirs = await kubeadmObjection(lab, config);
      if (theirs === undefined) accepted++;
      if ((ours === undefined) === (theirs === undefined)) continue;
      disagreements.push(`${config.label}\n  ${ours ? `only we refuse: ${ours}` : `only kubeadm refuses: ${theirs}`}`);
    }
    lab.log(`kubeadm ${lab.release.version} accepted ${accepted} of ${configs.length} configs`);
    assert.ok(accepted > 0 && accepted < configs.length, 'kubeadm gave every config the same verdict');
    assert.equal(disagreements.length, 0, disagreements.join('\n'));
  },
);
