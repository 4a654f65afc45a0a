import pRetry from 'p-retry';
import { BlockedError } from '../diagnoses/diagnosis.ts';
import { write } from '../kubernetes/api.ts';
import type { Machine, Writers } from './machine.ts';
import { randomToken } from './new-token.ts';
import { signedApi } from './signed-credentials.ts';

const tokenLifetime = 3_600_000;
const administrator = { name: 'bootstrapctl', group: 'kubeadm:cluster-admins' };

/** Registers a new bootstrap token, as `kubeadm token create` does. Undefined on a node that does not hold the CA. */
export async function makeToken(machine: Machine, writers: Writers): Promise<string | undefined> {
  const api = await signedApi(machine, writers, administrator);
  if (!api) return undefined;
  const register = async (): Promise<string> => {
    const token = randomToken();
    const body = secretOf(token, machine.network.hostname());
    await write({ ...api, writer: writers.cluster }, '/api/v1/namespaces/kube-system/secrets', { body });
    return token;
  };
  return pRetry(register, {
    retries: 2,
    signal: machine.signal,
    // To an API server whose clock is a little behind, the new certificate is not valid yet.
    shouldRetry: ({ error }) => error instanceof BlockedError && error.diagnosis.id === 'credentials-rejected',
  });
}

function secretOf(token: string, hostname: string): object {
  const [id, secret] = token.split('.');
  return {
    metadata: { name: `bootstrap-token-${id}` },
    type: 'bootstrap.kubernetes.io/token',
    stringData: {
      description: `Made by bootstrapctl retry --new-token on ${hostname}.`,
      'token-id': id,
      'token-secret': secret,
      expiration: new Date(Date.now() + tokenLifetime).toISOString().replace(/\.\d+/, ''),
      'usage-bootstrap-authentication': 'true',
      'usage-bootstrap-signing': 'true',
      'auth-extra-groups': 'system:bootstrappers:kubeadm:default-node-token',
    },
  };
}
