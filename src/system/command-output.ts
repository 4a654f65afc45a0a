import { shortened } from './errors.ts';

const mostLines = 6;

const klogPrefix = /^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] /;
/** etcd's client, inside kubeadm and etcdadm, logs each retry as JSON. Only its error says anything. */
const clientRetry = /^\{"level":"warn".*"error":"(.*)"\}$/;
const goStackFrame = /^\t\S+\.(?:go|s):\d+|^(?:[\w.-]+\/)*[\w-]+\.[\w.()*[\]/-]+$/;
const progress = /^\[[a-z/-]+\] /;
const noise = /^\s*$|To see the stack trace|strict decoding error|error unmarshaling configuration/;

/** Picks, from a failed command's output, the few lines that say why. */
export function explainingLines(output: string[]): string[] {
  const lines = output.filter((line) => !noise.test(line) && !goStackFrame.test(line));
  // An error is printed plainly, last. A program that was stopped has only its log of retries.
  const errors = lines.filter((line) => ![klogPrefix, clientRetry, progress].some((pattern) => pattern.test(line)));
  const chosen = errors.some((line) => /error|fail|fatal|panic/i.test(line)) ? errors : lines;
  const bare = (line: string) => shortened(line.replace(klogPrefix, '').replace(clientRetry, '$1'));
  const latestFirst = chosen.map(bare).reverse();
  return [...new Set(latestFirst)].slice(0, mostLines).reverse();
}
