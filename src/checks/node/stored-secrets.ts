import { diagnose } from '../../diagnoses/diagnosis.ts';
import { firstValueUnder, silenceOf } from '../../etcd/client/gateway.ts';
import { apiServerFile, apiServerManifest } from '../../kubeadm/outputs.ts';
import { lackingToRead, noEncryption, providersOfSecrets } from '../../kubernetes/encryption.ts';
import { flagOf } from '../../kubernetes/manifest.ts';
import { getEtcdEndpoints } from '../../kubernetes/resources.ts';
import { adminApi } from '../../node/credentials.ts';
import type { Machine } from '../../node/machine.ts';
import { type Finding, fine, found, skipped, unanswered } from '../finding.ts';
import { recentAnswer } from '../reuse.ts';

/** Reads one Secret from etcd as our API server would. A bootstrap token is small, and was written lately. */
export function checkStoredSecrets(machine: Machine): Promise<Finding> {
  return recentAnswer(tryOneSecret, machine);
}

async function tryOneSecret(machine: Machine): Promise<Finding> {
  const { files, network, signal, profile } = machine;
  const flag = (name: string): string | undefined => flagOf(apiServerManifest(files), name);
  const [ca, cert, key] = ['etcd-cafile', 'etcd-certfile', 'etcd-keyfile'].map((name) =>
    apiServerFile(files, flag(name)),
  );
  const api = adminApi(machine);
  if (!api || !ca || !cert || !key)
    return skipped('This machine has no API server with a client certificate for etcd.');
  const config = flag('encryption-provider-config');
  const providers = config ? providersOfSecrets(apiServerFile(files, config)) : noEncryption;
  if (!providers) return found(diagnose('encryption-mismatch', `${config} is missing here, or is no valid config.`));

  const endpoints =
    profile.etcd === 'external' ? (flag('etcd-servers')?.split(',') ?? []) : await getEtcdEndpoints(api);
  const prefix = `${flag('etcd-prefix') ?? '/registry'}/secrets/kube-system/bootstrap-token-`;
  const reads = endpoints.map((endpoint) =>
    firstValueUnder({ network, signal, endpoint, tls: { ca, cert, key } }, prefix),
  );
  const stored = await Promise.any(reads).catch(({ errors }: AggregateError) => errors.map(silenceOf));
  if (!stored)
    return fine("etcd takes our API server's certificate, but holds no bootstrap token to try the encryption on.");
  if (Array.isArray(stored)) {
    const where = `etcd at ${endpoints.join(' or ')}`;
    if (stored.includes('slow')) return unanswered(`${where} gave no answer in time.`);
    if (!stored.includes('certificate-trust')) return skipped('etcd could not be read.');
    return found(diagnose('etcd-ca-mismatch', `${where} answers, but one side refuses the other's certificate.`));
  }
  const lack = lackingToRead(stored, providers);
  if (!lack) return fine('Our API server has the provider with which the cluster stores Secrets.');
  const ours = config ? `${config} here` : 'Our API server has no encryption config, so it';
  return found(diagnose('encryption-mismatch', `${ours} lacks ${lack}.`));
}
