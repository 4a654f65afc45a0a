import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';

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
