import { readFileSync } from 'node:fs';

// In the order of their bits.
const CAPABILITIES = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
  NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE
  SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL
  SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ`.split(/\s+/);

/** These would reach past the lab's namespaces, to the machine's clock, kernel and log. */
const WITHHELD = ['SYS_TIME', 'SYS_MODULE', 'SYS_BOOT', 'SYS_RAWIO', 'SYSLOG', 'AUDIT_CONTROL', 'AUDIT_READ'];

export const PATH = 'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

/** A root process with the capabilities that this one has. */
export function privilegedProcess(args: string[], env: string[], cwd = '/'): object {
  const bits = BigInt(`0x${readFileSync('/proc/self/status', 'utf8').match(/CapBnd:\s*(\w+)/)?.[1]}`);
  const held = CAPABILITIES.filter((name, bit) => (bits >> BigInt(bit)) & 1n && !WITHHELD.includes(name));
  const names = held.map((name) => `CAP_${name}`);
  return {
    args,
    env,
    cwd,
    user: { uid: 0, gid: 0 },
    capabilities: { bounding: names, effective: names, permitted: names },
  };
}

export const bind = (source: string, destination: string, ...options: string[]) => ({
  type: 'bind',
  source,
  destination,
  options: ['rbind', ...options],
});

export const mount = (type: string, destination: string, ...options: string[]) => ({
  type,
  source: type,
  destination,
  options,
});

export const KERNEL_MOUNTS = [
  mount('proc', '/proc'),
  mount('tmpfs', '/dev', 'mode=755'),
  mount('devpts', '/dev/pts', 'newinstance', 'ptmxmode=0666'),
  mount('tmpfs', '/dev/shm', 'mode=1777'),
  mount('mqueue', '/dev/mqueue'),
];

export const namespaces = (...types: string[]) => types.map((type) => ({ type }));

/** What containerd starts every pod's container from. The last mounts bring the binaries, the faults and apiclient's tools. */
export const POD_SPEC = {
  ociVersion: '1.0.2',
  process: { cwd: '/', user: { uid: 0, gid: 0 }, capabilities: podCapabilities() },
  root: { path: 'rootfs' },
  mounts: [
    ...KERNEL_MOUNTS,
    mount('sysfs', '/sys', 'ro'),
    bind('/usr/lib', '/lib', 'ro'),
    bind('/var/lib/lab/faults', '/.faults', 'ro'),
    bind('/usr', '/.lab', 'ro'),
  ],
  linux: {
    namespaces: namespaces('pid', 'ipc', 'uts', 'mount', 'network'),
    resources: { devices: [{ allow: false, access: 'rwm' }] },
  },
};

function podCapabilities(): object {
  const names = ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'NET_BIND_SERVICE', 'NET_RAW'].map((name) => `CAP_${name}`);
  return { bounding: names, effective: names, permitted: names };
}
