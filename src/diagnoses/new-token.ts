import { bootstrapctl, type Command, runIn } from './commands.ts';
import { type Diagnosis, diagnose } from './diagnosis.ts';

const hour = 3_600_000;

/** `canMakeToken` is for a control plane, which has the key of the cluster's CA. */
export function tokenExpired(token: string, canMakeToken = false): Diagnosis {
  const seen = `The cluster does not accept the bootstrap token with ID ${token.split('.')[0]}.`;
  if (canMakeToken) {
    return diagnose('token-expired', seen, {
      cure: 'Have this control plane make a new token.',
      ...bootstrapctl('retry --new-token'),
    });
  }
  const cure = 'Make a new token with the first command, and paste it into the second.';
  return diagnose('token-expired', seen, { cure, first: createToken(), ...bootstrapctl('retry --token-stdin') });
}

/** Makes and prints a token as kubeadm would. The shell's own printf carries it, so it is in no process's arguments. */
function createToken(): Command {
  // Whole hours, so that the diagnosis does not change at every look.
  const expiry = new Date((Math.floor(Date.now() / hour) + 24) * hour);
  const fields = [
    'token-id "$id" token-secret "$key"',
    `expiration ${expiry.toISOString().replace('.000', '')}`,
    'usage-bootstrap-authentication true usage-bootstrap-signing true',
    'auth-extra-groups system:bootstrappers:kubeadm:default-node-token',
  ];
  const random = (length: number): string => `$(LC_ALL=C tr -dc a-z0-9 </dev/urandom | head -c ${length})`;
  const create =
    'kubectl -n kube-system create secret generic "bootstrap-token-$id" --type=bootstrap.kubernetes.io/token --from-env-file=/dev/stdin';
  const command = `id=${random(6)}; key=${random(16)}; printf '%s=%s\\n' ${fields.join(' ')} | ${create} && echo "$id.$key"`;
  return runIn('workstation', command);
}
