import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { type Api, send } from '../../kubernetes/api.ts';
import { diagnoseAnswer, statusMessage } from '../../kubernetes/failures.ts';
import { getServerVersion } from '../../kubernetes/resources.ts';
import { minorOf } from '../../kubernetes/version.ts';
import { couldNotTell, type Finding, fine, found, skipped } from '../finding.ts';

/** From this minor, the kubelet selects Services by spec.clusterIP, and the API server can do so. */
export const firstMinorWithSelector = 31;
/** As the kubelet asks, but in one namespace and for one Service, which costs the cluster little. */
const path = '/api/v1/namespaces/default/services?fieldSelector=spec.clusterIP!%3DNone&limit=1';

/** Whether a kubelet of this version can list Services at this endpoint. Until it can, it starts only static pods. */
export async function checkServiceList({ api, kubelet }: { api: Api; kubelet: string }): Promise<Finding> {
  if (minorOf(kubelet) < firstMinorWithSelector)
    return skipped(`Kubelet ${kubelet} lists Services as any API server expects.`);
  const answer = await send(api, path);
  if (answer.status === 200) return fine(`${api.server} lists Services as kubelet ${kubelet} asks for them.`);
  if (answer.status !== 400) return couldNotTell(new DiagnosedError(diagnoseAnswer(api, path, answer)));
  const seen =
    `The kubelet is ${kubelet}, but its endpoint ${api.server} is served by an API server of ${await getServerVersion(api)}, ` +
    `which refuses its list of Services (${statusMessage(answer.body)}). Pods on this node stay Pending with ` +
    '"services have not yet been read".';
  return found(diagnose('kubelet-newer-than-api-server', seen));
}
