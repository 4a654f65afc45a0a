import { klogHeader } from '../redaction/klog-header.ts';

// Reads the log format of the kubelet and the control plane.

/** klog prints a value with line breaks as `key=<`, then indented lines, then ` >`. This makes one line of it again. */
export function joinContinuations(lines: string[]): string[] {
  const entries: string[] = [];
  let isInsideValue = false;
  for (const line of lines) {
    const continues: boolean = isInsideValue && /^(?:\s|>|$)/.test(line);
    if (continues) entries.push(`${entries.pop()} ${line.trim()}`);
    else entries.push(line);
    const closesValue = /^ ?>/.test(line);
    isInsideValue = line.endsWith('=<') || (continues && !closesValue);
  }
  return entries;
}

/** The entry's words, without its header and its layers of quoting. */
export function messageOf(entry: string): string {
  return entry
    .replace(klogHeader, '')
    .replace(/=< (.*?) +>(?= |$)/g, '=$1')
    .replace(/\\+[nt]/g, ' ')
    .replace(/\\*"/g, '')
    .replace(/\s+/g, ' ')
    .trim();
}

/** The milliseconds since the entry was logged, or NaN. klog gives no year, and Bottlerocket's time zone is UTC. */
export function ageOf(entry: string): number {
  const [, month, day, time] = /^[IWEF](\d\d)(\d\d) (\d\d:\d\d:\d\d(?:\.\d+)?) /.exec(entry) ?? [];
  const year = new Date().getUTCFullYear();
  return time ? Date.now() - Date.parse(`${year}-${month}-${day}T${time}Z`) : Number.NaN;
}
