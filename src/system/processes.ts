import { unlessThrows } from './errors.ts';
import type { FileReader } from './files.ts';

// A superpowered container sees the host's processes. Any of them may end while it is being read.

const longestProgramName = 15;
const ticksPerSecond = 100;

function processIds(files: FileReader): string[] {
  return files.list('/proc').filter((name) => /^\d+$/.test(name));
}

function readProcess(files: FileReader, pid: string, file: string): string {
  return unlessThrows(() => files.text(`/proc/${pid}/${file}`)) ?? '';
}

export type ProcessEntry = { pid: number; parent: number; name: string };

/** Zombies are left out. */
export function listProcesses(files: FileReader): ProcessEntry[] {
  return processIds(files).flatMap((pid) => {
    const [, name, state, parent] = /^\d+ \((.*)\) (\S) (\d+)/s.exec(readProcess(files, pid, 'stat')) ?? [];
    return name && state !== 'Z' ? [{ pid: Number(pid), parent: Number(parent), name }] : [];
  });
}

export function isProgram({ name }: ProcessEntry, program: string): boolean {
  return name === program.slice(0, longestProgramName);
}

/** Whether the program runs with that text among its arguments or variables. */
export function isRunning(files: FileReader, program: string, mentioning = ''): boolean {
  return processIds(files)
    .filter((pid) => readProcess(files, pid, 'comm').trim() === program.slice(0, longestProgramName))
    .some((pid) => {
      const commandLine = readProcess(files, pid, 'cmdline');
      const isZombie = commandLine === '';
      return !isZombie && (commandLine + readProcess(files, pid, 'environ')).includes(mentioning);
    });
}

/** The milliseconds since the machine booted. */
export function uptime(files: FileReader): number {
  return 1000 * Number.parseFloat(files.text('/proc/uptime') ?? '');
}

/** The age in milliseconds of the oldest process that has a mount from that folder, if there is one. */
export function ageOfProcessMounting(files: FileReader, folder: string): number | undefined {
  const now = uptime(files);
  const ages = processIds(files)
    .filter((pid) => readProcess(files, pid, 'mountinfo').includes(folder))
    .map((pid) => {
      // The start time is the 20th field after the program's name, which may itself hold spaces.
      const fields = readProcess(files, pid, 'stat')
        .replace(/^.*\) /s, '')
        .split(' ');
      return now - (1000 * Number(fields[19])) / ticksPerSecond;
    })
    .filter(Number.isFinite);
  return ages.length > 0 ? Math.max(...ages) : undefined;
}
