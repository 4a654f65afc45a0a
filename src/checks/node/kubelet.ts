import { kubeletCredential } from '../../bottlerocket/kubelet-files.ts';
import { hostPaths } from '../../bottlerocket/paths.ts';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import type { Machine } from '../../node/machine.ts';
import { type Finding, fine, found } from '../finding.ts';

export async function checkKubelet(machine: Machine): Promise<Finding> {
  const { files, host, kubelet } = machine;
  const [settings, unit, errors] = await Promise.all([
    host.kubernetes(machine),
    kubelet.unit(machine),
    kubelet.errors(machine),
  ]);
  const isStandalone = settings['standalone-mode'];
  const mode = isStandalone ? 'in' : 'out of';
  const summary = `kubelet.service is ${unit.state}, ${mode} standalone mode, after ${unit.restarts} restarts.`;
  // A running kubelet always has some errors, mostly about other people's pods, so only the last is shown.
  const shown = unit.active ? errors.slice(-1) : errors;
  const evidence = [summary, ...shown.map((error) => `Recent error: ${error}`)].join('\n');
  const missing = (['api-server', 'cluster-certificate'] as const).filter((key) => !settings[key]);
  if (!isStandalone && missing.length > 0 && !files.text(hostPaths.kubeletCa)?.trim()) {
    const cause = `The kubelet cannot start: its CA file, /etc/kubernetes/pki/ca.crt, is empty. ${missing.join(' and ')} never reached the settings.`;
    return found(diagnose('kubelet-no-ca', `${cause}\n${evidence}`));
  }
  // The kubelet tells systemd that it has started only once it has a certificate.
  if (unit.state === 'activating (start)' && !isStandalone && !kubeletCredential(files)) {
    const cause = 'The kubelet is waiting for the cluster to approve and sign its certificate request.';
    return found(diagnose('node-not-registered', `${cause}\n${evidence}`));
  }
  return unit.active ? fine(evidence) : found(diagnose('kubelet-down', evidence));
}
