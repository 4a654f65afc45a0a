import { randomUUID } from 'node:crypto';
import pRetry from 'p-retry';
import { BlockedError } from '../../diagnoses/diagnosis.ts';
import { type Api, write } from '../../kubernetes/api.ts';
import { parseKubeconfig } from '../../kubernetes/kubeconfig.ts';
import { wholeSeconds } from '../../system/units.ts';
import type { Machine, Writers } from '../machine.ts';
import type { Profile } from '../profile.ts';
import { randomToken } from './new-token.ts';

type User = { name: string; group: string };

export const signedLifetime = 3_600_000;

/** A joining control plane has the cluster's CA in its user-data, key and all. */
export function caPairOf({ kind, join, userFiles }: Profile): { cert: Buffer; key: Buffer } | undefined {
  const contentOf = (name: string) => userFiles.find(({ path }) => path.endsWith(`/pki/${name}`))?.content;
  const cert = contentOf('ca.crt');
  const key = contentOf('ca.key');
  return kind === 'control-plane' && join && cert?.length && key?.length ? { cert, key } : undefined;
}

/**
 * Has kubeadm sign a short-lived certificate for the user, which is kept only in memory. It needs neither a token nor
 * any step to have run. Undefined on a node that does not hold the CA.
 */
export async function signedApi(
  { profile, network, signal, log }: Machine,
  { kubeadm, disk }: Pick<Writers, 'kubeadm' | 'disk'>,
  user: User,
): Promise<Api | undefined> {
  const { join, address } = profile;
  const ca = caPairOf(profile);
  if (!ca || !join) return undefined;
  // kubeadm reads the CA from a folder. This one is in memory, as a full disk may be what there is to report.
  const folder = `/dev/shm/bootstrapctl-ca-${randomUUID()}`;
  const documents = [
    {
      apiVersion: join.apiVersion,
      kind: 'InitConfiguration',
      // These and the version below keep kubeadm from looking for defaults.
      localAPIEndpoint: { advertiseAddress: address },
      nodeRegistration: { name: 'unused', criSocket: 'unix:///unused' },
    },
    {
      apiVersion: join.apiVersion,
      kind: 'ClusterConfiguration',
      kubernetesVersion: await kubeadm.version({ signal, log }),
      controlPlaneEndpoint: join.endpoint,
      certificatesDir: folder,
    },
  ];
  try {
    disk.write(`${folder}/ca.crt`, ca.cert);
    disk.write(`${folder}/ca.key`, ca.key);
    const printed = await kubeadm.userKubeconfig(user, signedLifetime, { documents, folder, signal, log });
    const kubeconfig = parseKubeconfig(printed);
    if (!kubeconfig) throw new Error('kubeadm printed no whole kubeconfig.');
    // kubeadm keeps only the first certificate of a CA file, which has two during a rotation.
    return { server: kubeconfig.server, tls: { ...kubeconfig.tls, ca: ca.cert.toString() }, network, signal };
  } finally {
    disk.discard(folder);
  }
}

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
      expiration: wholeSeconds(Date.now() + tokenLifetime),
      'usage-bootstrap-authentication': 'true',
      'usage-bootstrap-signing': 'true',
      'auth-extra-groups': 'system:bootstrappers:kubeadm:default-node-token',
    },
  };
}
