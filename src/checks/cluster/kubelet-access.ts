import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { type Api, send } from '../../kubernetes/api.ts';
import { diagnoseAnswer, statusMessage } from '../../kubernetes/failures.ts';
import { type Identity, isAllowed } from '../../kubernetes/resources.ts';
import { couldNotTell, type Finding, fine, found, skipped } from '../finding.ts';

/** The API server's certificate for calling kubelets, as kubeadm makes it from 1.35.5 and in late patches before. */
export const grouplessClient: Identity = { user: 'kube-apiserver-kubelet-client', groups: [] };

/** Whether kubelets would admit an API server that has this client certificate. They ask the cluster the same. */
export async function checkKubeletAccess({ api, client }: { api: Api; client: Identity }): Promise<Finding> {
  const { user } = client;
  const identity = { user, groups: [...client.groups, 'system:authenticated'] };
  // Logs need the first verb, and exec and port-forward the second.
  const verbs = ['get', 'create'];
  const rights = await Promise.all(
    verbs.map((verb) => isAllowed(api, { verb, resource: 'nodes', subresource: 'proxy' }, identity)),
  );
  const denied = verbs.filter((_, index) => !rights[index]);
  if (denied.length === 0) return fine(`${user} may call kubelets.`);
  const groups = client.groups.length > 0 ? `groups ${client.groups.join(', ')}` : 'no group';
  const seen =
    `The API server calls kubelets as ${user} (${groups}), which may not ${denied.join(' or ')} nodes/proxy, so ` +
    'kubectl logs and exec are Forbidden. The binding kubeadm:apiserver-kubelet-client should grant that.';
  const action = { kind: 'grant', binding: 'kubeadm:apiserver-kubelet-client', user } as const;
  return found(diagnose('kubelet-access-denied', seen, { action }));
}

/** Has the API server call the Node's kubelet, as it does for `kubectl logs`. `api` needs an administrator's rights. */
export async function checkKubeletPath({ api, node }: { api: Api; node: string }): Promise<Finding> {
  const path = `/api/v1/nodes/${encodeURIComponent(node)}/proxy/healthz`;
  const answer = await send(api, path);
  const { status, body } = answer;
  const message = statusMessage(body) ?? body.trim().slice(0, 300);
  const seen = `The API server at ${api.server} cannot call the kubelet of ${node}: ${message}`;
  if (/no preferred addresses/.test(message)) return skipped('The Node has no address yet.');
  if (status === 404) return skipped('There is no such Node.');
  if (/x509:/.test(message)) return found(diagnose('kubelet-certificate-untrusted', seen));
  if (/tls: internal error/.test(message)) return found(diagnose('kubelet-certificate-pending', seen));
  if (/lookup \S+/.test(message)) {
    const cure =
      'The API server looks the Node up by name. Put InternalIP first in its kubelet-preferred-address-types, or add the name to DNS.';
    return found(diagnose('kubelet-unreachable', seen, { cure }));
  }
  if (/error trying to reach service|dial tcp/.test(message)) return found(diagnose('kubelet-unreachable', seen));
  // The API server's own errors are Status objects, so any other answer is the kubelet's.
  if (statusMessage(body)) return couldNotTell(new DiagnosedError(diagnoseAnswer(api, path, answer)));
  if (status !== 401) return fine(`The API server reaches the kubelet of ${node}.`);
  const cure =
    "The kubelet does not accept the API server's kubelet-client-certificate. Use one that the cluster's CA has signed, and that has not expired.";
  return found(diagnose('kubelet-certificate-untrusted', seen, { cure }));
}
