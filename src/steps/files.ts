import { mkdirSync, readlinkSync } from 'node:fs';
import { hostPaths } from '../bottlerocket/paths.ts';
import { diagnose, FatalError } from '../diagnoses/diagnosis.ts';
import { act, blocked, done } from '../engine/step.ts';
import type { UserData, UserFile } from '../input/user-data/user-data.ts';
import { unlessThrows } from '../system/errors.ts';
import { makeLink, moveAside, type Ownership, readBytes, readFile, stat, writeAtomically } from '../system/files.ts';
import { isKeyPair } from '../system/pki.ts';
import type { BootstrapStep } from './context.ts';

type Layout = { target: string; links: string[]; folders: string[] };

const kubeadmLayout = { target: hostPaths.kubeadm, links: ['/var/lib/kubeadm', '/etc/kubernetes'], folders: ['pki'] };
const etcdadmLayout = { target: hostPaths.etcd, links: ['/var/lib/etcd'], folders: ['pki'] };

/** Links the container's folders to the host's, and writes the user-data's files. */
export const files: BootstrapStep = {
  name: 'files',
  look({ userData }) {
    const wanted = filesOf(userData).map((file) => ({ ...file, ids: ownerIds(file) }));
    const layout = userData.role.startsWith('Etcdadm') ? etcdadmLayout : kubeadmLayout;
    const unlinked = layout.links.filter((link) => unlessThrows(() => readlinkSync(link)) !== layout.target);
    if (unlinked.length > 0) return act('linking folders', () => link({ ...layout, links: unlinked }));

    const changed = wanted.filter((file) => !readBytes(file.path)?.equals(file.content));
    const conflict = changed.find(replacesValidPair);
    if (conflict) return blocked(diagnose('key-conflict', `${conflict.path} is half of a valid pair that differs.`));
    const stale = wanted.filter((file) => changed.includes(file) || !hasModeAndOwner(file, file.ids));
    if (stale.length === 0) return done();
    return act('writing files', () => {
      for (const file of stale) {
        if (changed.includes(file) && file.path.endsWith('.key') && stat(file.path)) moveAside(file.path);
        writeAtomically(file.path, file.content, file.mode, file.ids);
      }
    });
  },
};

function filesOf({ role, files }: UserData): UserFile[] {
  if (role !== 'ControlPlaneInit') return files;
  // admin.conf gets its rights through the endpoint that kube-vip is to bring up.
  return files.map((file) => {
    if (!file.path.endsWith('/manifests/kube-vip.yaml')) return file;
    const adminPath = /(?<![a-zA-Z])(path: ["']?\/(?:etc\/kubernetes|var\/lib\/kubeadm)\/)admin\.conf/g;
    return { ...file, content: Buffer.from(file.content.toString().replace(adminPath, '$1super-admin.conf')) };
  });
}

function link({ target, links, folders }: Layout): void {
  for (const folder of folders) mkdirSync(`${target}/${folder}`, { recursive: true });
  for (const path of links) makeLink(path, target);
}

function replacesValidPair({ path, content }: UserFile): boolean {
  if (!path.endsWith('.key')) return false;
  const partner = readFile(path.replace(/key$/, 'crt')) ?? readFile(path.replace(/key$/, 'pub'));
  return isKeyPair(partner, readFile(path)) && !isKeyPair(partner, content.toString());
}

function hasModeAndOwner({ path, mode }: UserFile, { uid, gid }: Ownership): boolean {
  const stats = stat(path);
  return stats !== undefined && (stats.mode & 0o7777) === mode && stats.uid === uid && stats.gid === gid;
}

function ownerIds({ path, owner }: UserFile): Ownership {
  const idOf = (name: string, database: string): number => {
    if (name === 'root' || name === '') return 0;
    const entry = readFile(database)
      ?.split('\n')
      .find((line) => line.startsWith(`${name}:`));
    const id = /^\d+$/.test(name) ? name : entry?.split(':')[2];
    if (id) return Number(id);
    throw new FatalError(
      diagnose('unknown-owner', `${path} is to belong to ${owner}, but ${database} has no ${name}.`),
    );
  };
  const [user = '', group = ''] = owner.split(':');
  return { uid: idOf(user, '/etc/passwd'), gid: idOf(group, '/etc/group') };
}
