import { klogHeader } from './klog-header.ts';
import { redacted } from './secrets.ts';

/** The controllers and admission plugins of these programs quote workloads in their errors, variables and all. */
export const quotesWorkloads = /^kube-(?:apiserver|controller-manager|scheduler)$/;

const klogEntry = new RegExp(String.raw`(?<header>${klogHeader.source})(?<title>"[^"\\]*")?`);

/** The source files whose entries are about the program itself: its start, its logins, its health and its etcd. */
const ownSource = new RegExp(
  `^(?:${[
    'run|server|options|flags|feature_gate|config|instance|genericapiserver|controllermanager|plugins|hooks|healthz',
    'serving|secure_serving|tlsconfig|dynamic_\\w+|configmap_cafile_content|requestheader_controller|authentication',
    'leaderelection|lease|shared_informer|reflector|cacher|storage_\\w+|logging|clientconn',
  ].join('|')})$`,
);

/** What Go, the flag parser and etcd's client print. Any other line without a header continues the entry before it. */
const ownPlainLine = /^(?:(?:panic|fatal error|Error): |Flag --|\{"level":"\w+","ts")/;

/** As `--logging-format=json` prints an entry. Its message may be any text, so it has no title. */
const jsonEntry = /^(?<header>\{"ts":[\d.e+]+,"caller":"[^"]*?(?<source>[\w-]+)\.go:\d+",)/;

function startOfEntry(line: string): Record<string, string | undefined> | undefined {
  return (klogEntry.exec(line) ?? jsonEntry.exec(line))?.groups;
}

/** Of any other entry, only the header and a structured message's fixed title are kept. */
export function withoutWorkloads(lines: string[]): string[] {
  // The log may have been cut in the middle of an entry.
  let isWithheld = lines.some(startOfEntry);
  return lines.flatMap((line) => {
    const { header, source = '', title } = startOfEntry(line) ?? {};
    if (!header) {
      if (ownPlainLine.test(line)) isWithheld = false;
      return isWithheld ? [] : line;
    }
    isWithheld = !header.startsWith('F') && !ownSource.test(source);
    return isWithheld ? `${header}${title ? `${title} ` : ''}${redacted}` : line;
  });
}
