import { parse as parseToml } from 'smol-toml';
import type { Role } from '../cluster/user-data.ts';
import { CONTAINER } from '../stand-ins/render-host-container.ts';
import { type Settings, settingsModel } from '../stand-ins/settings-model.ts';

const ROLES: Record<string, Role> = {
  ControlPlaneInit: 'init',
  ControlPlaneJoin: 'control-plane',
  WorkerJoin: 'worker',
};

export interface BootstrapData {
  settings: Settings;
  role: Role;
  /** Absent on the first node. */
  token?: string;
}

/** Reads the TOML that the bootstrap provider wrote. As on Bottlerocket, an unknown setting is an error. */
export function readBootstrapData(toml: string): BootstrapData {
  const settings = settingsModel.parse(parseToml(toml).settings);
  const encoded = settings['host-containers']?.[CONTAINER]?.['user-data'] ?? '';
  const userData = Buffer.from(encoded, 'base64').toString();
  const command = userData.match(/^runcmd: "(\w+)"/m)?.[1] ?? '';
  const role = ROLES[command];
  if (!role) throw new Error(`the bootstrap provider wrote the unknown command "${command}"`);
  const token = userData.match(/^ +token: (\w{6}\.\w{16})$/m)?.[1];
  if (!token && role !== 'init') throw new Error(`the bootstrap provider wrote no token for ${command}`);
  return { settings, role, token };
}
