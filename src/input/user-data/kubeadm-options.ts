import { isIP } from 'node:net';
import { posix } from 'node:path';
import * as z from 'zod';
import { shown } from '../text.ts';
import type { Field } from './field.ts';
import { type FileSet, realPath } from './files.ts';
import { anything, isPort, listOf, optionalText, refuse, refuseType, requiredText, section } from './schemas.ts';
import { defaultApiPort, type InitConfig } from './user-data.ts';

type NodeOptions = Pick<InitConfig, 'advertiseAddress' | 'bindPort' | 'taints' | 'skipPhases'>;

const id = 'kubeadm-config-unsupported';

const nodeName = optionalText.transform((name, context) => {
  if (!name?.includes('{{')) return name;
  const cure = 'Use {{ ds.meta_data.hostname }}, the only template that is filled in, or leave the name out.';
  return refuse(context, `The template in "${shown(name)}" is not filled in.`, { id, cure });
});

const taint = section({ key: requiredText, effect: requiredText, value: optionalText }).transform(
  ({ key, effect, value }) => ({ key, effect, ...(value && { value }) }),
);

const advertiseAddress = optionalText.transform((address, context) => {
  return !address || isIP(address) ? address : refuse(context, `"${shown(address)}" is not an IP address.`);
});

const bindPort = anything.transform((port, context) => {
  if (isPort(port)) return port;
  return (port ?? 0) === 0 ? defaultApiPort : refuseType(context, port, 'a whole number from 1 to 65535');
});

const apiEndpoint = section({ localAPIEndpoint: section({ advertiseAddress, bindPort }) });
const patches = section({ patches: section({ directory: optionalText }) });

function nodeSchema(skippablePhases: string[]) {
  const phase = optionalText.transform((name, context) => {
    if (!name || skippablePhases.includes(name)) return name;
    const cure = `Remove it. skipPhases may hold ${skippablePhases.join(', ')}.`;
    return refuse(context, `The phase "${shown(name)}" cannot be skipped.`, { id, cure });
  });
  return section({
    nodeRegistration: section({ name: nodeName, taints: z.array(taint).nullish() }),
    skipPhases: listOf(phase),
  });
}

/** A phase can be skipped if it never runs on Bottlerocket, or if its step can be left out. */
const nodeSchemas = {
  init: nodeSchema([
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
  ]),
  join: nodeSchema([
    'preflight',
    'control-plane-prepare/download-certs',
    'kubelet-wait-bootstrap',
    'control-plane-join/update-status',
    'control-plane-join/mark-control-plane',
  ]),
};

/** Reads what an InitConfiguration and a JoinConfiguration have in common. */
export function readNodeOptions(document: Field, command: 'init' | 'join', files: FileSet): NodeOptions | undefined {
  checkPatches(document, files);
  const endpointHolder = command === 'init' ? document : document.at('controlPlane');
  const local = endpointHolder.parse(apiEndpoint)?.localAPIEndpoint;
  const node = document.parse(nodeSchemas[command]);
  if (!local || !node) return undefined;
  return {
    ...local,
    taints: node.nodeRegistration.taints ?? undefined,
    skipPhases: node.skipPhases.filter((phase) => phase !== undefined),
  };
}

function checkPatches(document: Field, files: FileSet): void {
  const directory = document.parse(patches)?.patches.directory;
  if (!directory) return;
  const field = document.at('patches', 'directory');
  const real = realPath(`${directory}/`);
  const patchFiles = [...files].filter(([path]) => path.startsWith(real));
  if (patchFiles.length === 0) {
    const seen = `write_files puts no file in the patches directory ${shown(directory)}, so kubeadm would fail.`;
    field.refuse(id, seen, 'Add the patches to write_files, or remove "patches".');
  }
  for (const [path, file] of patchFiles) {
    if (`${posix.dirname(path)}/` !== real || !/\/kubeletconfiguration[^/]*\.(?:json|yaml)$/.test(path)) continue;
    const seen = `${shown(file.path)} patches kubeletconfiguration, which Bottlerocket's kubelet never reads.`;
    field.refuse(id, seen, 'Remove the patch and use settings.kubernetes instead.');
  }
}
