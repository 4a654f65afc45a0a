import { isIP } from 'node:net';
import { posix } from 'node:path';
import { shown } from '../text.ts';
import { defaultApiPort, isPort } from './endpoint.ts';
import type { Field } from './field.ts';
import { type FileSet, realPath } from './files.ts';
import type { InitConfig } from './user-data.ts';

type NodeOptions = Pick<InitConfig, 'nodeName' | 'advertiseAddress' | 'bindPort' | 'taints' | 'skipPhases'>;

/** Phases that never run on Bottlerocket, or whose step can be left out. */
const skippablePhases = {
  init: [
    'preflight',
    'kubelet-start',
    'upload-certs',
    'show-join-command',
    'mark-control-plane',
    'addon',
    'addon/coredns',
    'addon/kube-proxy',
    'kubelet-finalize',
    'kubelet-finalize/all',
    'kubelet-finalize/enable-client-cert-rotation',
    'kubelet-finalize/experimental-cert-rotation',
  ],
  join: [
    'preflight',
    'control-plane-prepare/download-certs',
    'kubelet-wait-bootstrap',
    'control-plane-join/update-status',
    'control-plane-join/mark-control-plane',
  ],
};

/** What an InitConfiguration and a JoinConfiguration have in common. */
export function readNodeOptions(document: Field, command: 'init' | 'join', files: FileSet): NodeOptions {
  const local = (command === 'init' ? document : document.at('controlPlane')).at('localAPIEndpoint');
  checkPatches(document.at('patches', 'directory'), files);
  return {
    nodeName: readNodeName(document.at('nodeRegistration', 'name')),
    advertiseAddress: readAddress(local.at('advertiseAddress')),
    bindPort: readBindPort(local.at('bindPort')),
    taints: readTaints(document.at('nodeRegistration', 'taints')),
    skipPhases: readSkipPhases(document.at('skipPhases'), skippablePhases[command]),
  };
}

function readNodeName(field: Field): string | undefined {
  const name = field.text();
  if (!name?.includes('{{')) return name;
  const cure = 'Use {{ ds.meta_data.hostname }}, the only template that is filled in, or leave the name out.';
  return field.refuse('kubeadm-config-unsupported', `The template in "${shown(name)}" is not filled in.`, cure);
}

function readAddress(field: Field): string | undefined {
  const address = field.text();
  return !address || isIP(address) ? address : field.invalid(`"${shown(address)}" is not an IP address.`);
}

function readBindPort(field: Field): number {
  if (isPort(field.value)) return field.value;
  if (field.value !== undefined && field.value !== 0) field.mustBe('a whole number from 1 to 65535');
  return defaultApiPort;
}

function readTaints(field: Field): NodeOptions['taints'] {
  if (field.value === undefined) return undefined;
  return field.items().map((taint) => {
    const value = taint.at('value').text();
    const key = taint.at('key').requiredText() ?? '';
    return { key, effect: taint.at('effect').requiredText() ?? '', ...(value && { value }) };
  });
}

function readSkipPhases(field: Field, skippable: string[]): string[] {
  return field.items().flatMap((item) => {
    const phase = item.text();
    if (!phase || skippable.includes(phase)) return phase ?? [];
    const cure = `Remove it. skipPhases may hold ${skippable.join(', ')}.`;
    item.refuse('kubeadm-config-unsupported', `The phase "${shown(phase)}" cannot be skipped.`, cure);
    return [];
  });
}

function checkPatches(field: Field, files: FileSet): void {
  const directory = field.text();
  if (!directory) return;
  const real = realPath(`${directory}/`);
  const patches = [...files].filter(([path]) => path.startsWith(real));
  if (patches.length === 0) {
    const seen = `write_files puts no file in the patches directory ${shown(directory)}, so kubeadm would fail.`;
    field.refuse('kubeadm-config-unsupported', seen, 'Add the patches to write_files, or remove "patches".');
  }
  for (const [path, file] of patches) {
    if (`${posix.dirname(path)}/` !== real || !/\/kubeletconfiguration[^/]*\.(?:json|yaml)$/.test(path)) continue;
    const seen = `${shown(file.path)} patches kubeletconfiguration, which Bottlerocket's kubelet never reads.`;
    field.refuse('kubeadm-config-unsupported', seen, 'Remove the patch and use settings.kubernetes instead.');
  }
}
