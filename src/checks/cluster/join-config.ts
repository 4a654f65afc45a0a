import { diagnose } from '../../diagnoses/diagnosis.ts';
import { type Api, call } from '../../kubernetes/api.ts';
import { type Finding, fine, found, foundIn } from '../finding.ts';

const names = ['kubeadm-config', 'kubelet-config'];

/** Whether these credentials can read the ConfigMaps that kubeadm needs in a join. */
export async function checkJoinConfig({ api }: { api: Api }): Promise<Finding> {
  const exists = async (name: string): Promise<boolean> => {
    // The API server's cached copy will do.
    const { status } = await call(api, `/api/v1/namespaces/kube-system/configmaps/${name}?resourceVersion=0`);
    return status !== 404;
  };
  try {
    const present = await Promise.all(names.map(exists));
    const missing = names.filter((_, index) => !present[index]);
    if (missing.length === 0) return fine(`${names.join(' and ')} can be read.`);
    return found(
      diagnose('config-map-missing', `The cluster has no ConfigMap ${missing.join(' or ')} in kube-system.`),
    );
  } catch (error) {
    return foundIn(error);
  }
}
