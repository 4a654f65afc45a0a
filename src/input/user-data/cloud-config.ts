import { isMapping } from '../../system/mapping.ts';
import type { Field, Report } from './field.ts';
import { checkManifestNames, readFiles } from './files.ts';
import { checkKeyPairs } from './key-pairs.ts';
import { readInitConfig, readJoinConfig } from './kubeadm-config.ts';
import { readEtcdadmArguments, readRuncmd } from './runcmd.ts';
import type { UserData } from './user-data.ts';

const knownKeys = ['write_files', 'runcmd', 'user_data_type'];
const cloudInitKeys = /^(?:users|packages|package_\w+|bootcmd|ssh_\w+|chpasswd|hostname|apt|mounts|ntp|ca[-_]certs)$/;

/** Reads the host container's YAML. `name` starts each place, and is empty unless the YAML came from inside TOML. */
export function readCloudConfig(text: string, name: string, hostname: string, report: Report): UserData | undefined {
  const root = parseRoot(text, name, report);
  if (!root || isForSomethingElse(root, text)) return undefined;
  for (const key of root.unknownKeys(knownKeys)) {
    root.at(key).warn('This key is ignored: only write_files and runcmd apply on Bottlerocket.');
  }
  const fileSet = readFiles(root.at('write_files'));
  checkKeyPairs(fileSet);
  const runcmd = root.at('runcmd');
  const command = readRuncmd(runcmd);
  if (!command) return undefined;

  const { role, words } = command;
  const context = { files: fileSet, hostname, runcmd };
  // Reading a kubeadm config fills the hostname into its file, so the files are listed afterwards.
  const files = () => [...fileSet.values()].map(({ path, content, mode, owner }) => ({ path, content, mode, owner }));
  if (role === 'EtcdadmInit' || role === 'EtcdadmJoin') {
    return { role, config: readEtcdadmArguments(runcmd, role, words), files: files() };
  }
  if (role !== 'WorkerJoin') checkManifestNames(fileSet);
  if (role === 'ControlPlaneInit') {
    const config = readInitConfig(context);
    return config && { role, config, files: files() };
  }
  const config = readJoinConfig(role, context);
  return config && { role, config, files: files() };
}

function parseRoot(text: string, name: string, report: Report): Field | undefined {
  if (/^(?:#!|#cloud-boothook|#include|<powershell>|Content-Type: *multipart\/|MIME-Version:)/i.test(text)) {
    return report.add('problems', 'user-data-other-os', name, 'It is a script or MIME archive for cloud-init.');
  }
  const documents = report.readYaml(name, 'cloud-config', () => text);
  if (!documents) return undefined;
  const [root, second] = documents;
  if (!root) return report.add('problems', 'user-data-unreadable', name, 'It is empty.');
  if (second) {
    const cure = 'Keep one document. A "---" that belongs to a file must be indented like the rest of its content.';
    return second.invalid('A second YAML document starts here.', cure);
  }
  if (isMapping(root.value)) return root;
  const seen = /^[A-Za-z0-9+/]{40}/.test(text.trimStart())
    ? 'It looks like base64, but is damaged, encoded twice or inside gzip.'
    : 'It is neither a YAML mapping with write_files and runcmd, nor Bottlerocket TOML.';
  return report.add('problems', 'user-data-unreadable', name, seen);
}

function isForSomethingElse(root: Field, text: string): boolean {
  const type = root.at('user_data_type');
  const runcmd = root.at('runcmd');
  const keys = root.keys();
  const isCloudInit = keys.some((key) => cloudInitKeys.test(key));
  if (type.value === 'AWSSecretsManager') {
    type.refuse('user-data-in-secrets-manager', 'The real user-data is kept in AWS Secrets Manager.');
  } else if (keys.includes('ignition')) {
    root.refuse('user-data-other-os', 'It is an Ignition config, not user-data for Bottlerocket.');
  } else if (Array.isArray(runcmd.value)) {
    const seen = "It is an ordinary cloud-init file: runcmd is a list of commands, not one string with a role's name.";
    runcmd.refuse('user-data-other-os', seen);
  } else if (!runcmd.isGiven && (isCloudInit || (!keys.includes('write_files') && /^#cloud-config/m.test(text)))) {
    root.refuse('user-data-other-os', 'It is an ordinary cloud-init file, with no role in runcmd.');
  } else {
    return false;
  }
  return true;
}
