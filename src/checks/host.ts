import { accessSync, constants } from 'node:fs';
import { kubeletCredential, kubeletErrors, kubeletUnit } from '../bottlerocket/kubelet.ts';
import { hostPaths, hostRoot, onHost } from '../bottlerocket/paths.ts';
import { diagnose } from '../diagnoses/diagnosis.ts';
import { errorMessage } from '../system/errors.ts';
import { readFile } from '../system/files.ts';
import { proxyExceptions, proxyUrl } from '../system/proxy.ts';
import { withoutUserInfo } from '../system/redact.ts';
import { type Finding, fine, found, type Machine } from './machine.ts';

export function checkPrivileges(): Finding {
  try {
    accessSync(onHost('/var/lib'), constants.W_OK);
    return fine(`The host is mounted at ${hostRoot}, with /var writable.`);
  } catch (error) {
    const command = 'apiclient set host-containers.kubeadm-bootstrap.superpowered=true';
    return found(diagnose('not-superpowered', errorMessage(error), { command }));
  }
}

export function checkProxy(): Finding {
  const url = proxyUrl();
  if (!url) return fine('None is set.');
  const address = withoutUserInfo(url);
  const exceptions = proxyExceptions().join(', ') || 'nothing';
  return fine(`${address}, except for ${exceptions}. Neither bootstrapctl nor kubeadm sends cluster traffic to it.`);
}

export async function checkKubelet(machine: Machine): Promise<Finding> {
  const [settings, unit, errors] = await Promise.all([
    machine.host.kubernetes(machine),
    kubeletUnit(machine),
    kubeletErrors(machine),
  ]);
  const mode = settings['standalone-mode'] ? 'in' : 'out of';
  const summary = `kubelet.service is ${unit.state}, ${mode} standalone mode, after ${unit.restarts} restarts.`;
  // A running kubelet always has some errors to tell of, mostly about other people's pods.
  const shown = unit.active ? errors.slice(-1) : errors;
  const evidence = [summary, ...shown.map((error) => `Recent error: ${error}`)].join('\n');
  const missing = (['api-server', 'cluster-certificate'] as const).filter((key) => !settings[key]);
  if (!settings['standalone-mode'] && missing.length > 0 && !readFile(hostPaths.kubeletCa)?.trim()) {
    const cause = `The kubelet cannot start: its CA file, /etc/kubernetes/pki/ca.crt, is empty. ${missing.join(' and ')} never reached the settings.`;
    return found(diagnose('kubelet-no-ca', `${cause}\n${evidence}`));
  }
  // It tells systemd that it has started only once it has a certificate.
  if (unit.state === 'activating (start)' && !settings['standalone-mode'] && !kubeletCredential()) {
    const cause = 'The kubelet is waiting for the cluster to approve and sign its certificate request.';
    return found(diagnose('node-not-registered', `${cause}\n${evidence}`));
  }
  return unit.active ? fine(evidence) : found(diagnose('kubelet-down', evidence));
}
