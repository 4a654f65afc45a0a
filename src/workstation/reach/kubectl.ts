import { execa } from 'execa';
import { DiagnosedError, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { unlessThrows } from '../../system/errors.ts';

/** How to make the user's own kubectl talk to one cluster. */
export type Kubectl = { flags: string[]; env?: Record<string, string> };

export type CallOptions = {
  signal: AbortSignal;
  input?: string;
  /** kubectl reads this process's standard input. */
  stdin?: 'inherit';
  /** Takes standard output as it comes, which is then not in the outcome. */
  onOutput?: (text: string) => void;
};

/** `bytes` is standard output as it came. */
export type Outcome = { exitCode: number; stdout: string; stderr: string; bytes: Buffer };

const remoteExit = /^command terminated with exit code (\d+)\n?/m;

export function kubectlMissing(cause: unknown): DiagnosedError {
  return new DiagnosedError(diagnose('kubectl-missing', 'No kubectl was found on the PATH.'), { cause });
}

/** Ends a detached kubectl together with its credential plugin, which may hang and keep the pipes open. */
export function killGroup({ pid }: { pid?: number }): void {
  unlessThrows(() => pid && process.kill(-pid, 'SIGKILL'));
}

async function call({ flags, env }: Kubectl, args: string[], options: CallOptions): Promise<Outcome> {
  const { signal, input = '', stdin, onOutput } = options;
  signal.throwIfAborted();
  const child = execa('kubectl', [...flags, ...args], {
    ...(stdin ? { stdin } : { input }),
    buffer: { stdout: !onOutput },
    encoding: 'buffer',
    stripFinalNewline: false,
    env,
    reject: false,
    // Ctrl-C must not reach a kubectl that is cleaning up. The signal ends every other one.
    detached: true,
  });
  if (onOutput) child.stdout.setEncoding('utf8').on('data', onOutput);
  const kill = (): void => killGroup(child);
  signal.addEventListener('abort', kill);
  const result = await child;
  signal.removeEventListener('abort', kill);
  signal.throwIfAborted();
  if (result.code === 'ENOENT') throw kubectlMissing(result.cause);
  const bytes = Buffer.from(result.stdout ?? []);
  const stderr = Buffer.from(result.stderr ?? []).toString();
  return { exitCode: result.exitCode ?? 1, stdout: bytes.toString(), stderr, bytes };
}

/** Returns kubectl's output, or throws a diagnosis of its failure. */
export async function runKubectl(kubectl: Kubectl, args: string[], options: CallOptions): Promise<string> {
  const { exitCode, stdout, stderr } = await call(kubectl, args, options);
  if (exitCode !== 0) throw new DiagnosedError(explainFailure(stderr));
  return stdout;
}

/** Runs a command in a pod of kube-system. Its exit code is an answer; a failure to reach it is thrown. */
export async function execInPod(
  kubectl: Kubectl,
  pod: string,
  command: string[],
  options: CallOptions,
): Promise<Outcome> {
  const input = options.stdin ? ['--stdin'] : [];
  const args = ['exec', '--namespace=kube-system', '--quiet', ...input, pod, '--', ...command];
  const outcome = await call(kubectl, args, options);
  if (outcome.exitCode !== 0 && !remoteExit.test(outcome.stderr)) {
    throw new DiagnosedError(explainFailure(outcome.stderr));
  }
  return { ...outcome, stderr: outcome.stderr.replace(remoteExit, '').trimEnd() };
}

const longestQuote = 500;
const klogPrefix = /^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] /;
const kubectlPrefix = /^(?:error: |Error from server(?: \(\w+\))?: )/i;

const deniedByRbac = /User "[^"]*" cannot /;
const notAdmitted = /admission webhook|calling webhook|AdmissionPolicy|violates PodSecurity/;
const badLogin = /Unauthorized|must be logged in|provide credentials|getting credentials|tls: \w+ certificate$/im;
const unreachable = /Unable to connect|connection to the server|dial tcp|x509:|tls:|no such host|EOF$|proxyconnect/im;
const kubeletUnreachable = /error dialing backend|error sending request|no preferred addresses|:10250/;

/** Names the cause in what kubectl or the API server said. */
export function explainFailure(output: string): Diagnosis {
  const seen = quote(output);
  if (deniedByRbac.test(output)) return diagnose('too-few-rights', seen);
  if (notAdmitted.test(output)) return diagnose('not-admitted', seen);
  if (kubeletUnreachable.test(output)) return diagnose('node-unreachable', seen);
  if (badLogin.test(output)) return diagnose('login-failed', seen);
  return diagnose(unreachable.test(output) ? 'cluster-unreachable' : 'request-failed', seen);
}

/** The last few lines that say something. kubectl logs each of its retries before it prints the error itself. */
function quote(output: string): string {
  const lines = output.split('\n').filter((line) => line.trim() !== '');
  const plain = lines.filter((line) => !klogPrefix.test(line));
  const chosen = plain.length > 0 ? plain : lines.slice(-1);
  const bare = chosen.map((line) => line.replace(klogPrefix, '').replace(kubectlPrefix, '').trim());
  return [...new Set(bare)].join(' ').slice(0, longestQuote) || 'kubectl failed, and did not say why.';
}
