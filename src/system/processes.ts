import { readFileSync } from 'node:fs';
import { unlessThrows } from './errors.ts';
import { listFolder } from './files.ts';

/** Looks among the host's processes, which a superpowered container sees, for a program with that argument or variable. */
export function isRunning(program: string, mentioning = ''): boolean {
  const longestComm = 15;
  const read = (pid: string, file: string) => unlessThrows(() => readFileSync(`/proc/${pid}/${file}`, 'utf8')) ?? '';
  return listFolder('/proc')
    .filter((pid) => /^\d+$/.test(pid) && read(pid, 'comm').trim() === program.slice(0, longestComm))
    .some((pid) => {
      // A zombie has no command line.
      const commandLine = read(pid, 'cmdline');
      return commandLine !== '' && (commandLine + read(pid, 'environ')).includes(mentioning);
    });
}
