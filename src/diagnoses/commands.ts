/** Where a cure's command is typed. Each place has other programs and other credentials. */
export const shells = {
  workstation: "a workstation, with this cluster's kubeconfig",
  'admin-container': 'this node, in the admin container',
  host: "this node, in the host's shell (sudo sheltie)",
  'etcd-host': "a healthy etcd machine, in the host's shell (sudo sheltie)",
};

export type Shell = keyof typeof shells;

export type Command = { runsOn: Shell; command: string };

export function runIn(runsOn: Shell, command: string): Command {
  return { runsOn, command };
}

/** One of our commands, as it is typed in a node's admin container. */
export function onNode(command: string): string {
  return `apiclient exec kubeadm-bootstrap bootstrapctl ${command}`;
}

export function bootstrapctl(command: string): Command {
  return runIn('admin-container', onNode(command));
}

export function kubectl(command: string): Command {
  return runIn('workstation', `kubectl ${command}`);
}

/** Makes one word of any text, for a POSIX shell. */
export function shellWord(text: string): string {
  const isPlain = /^[\w@%+=:,./-]+$/.test(text);
  return isPlain ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

export const restartKubelet = runIn('host', 'systemctl restart --no-block kubelet');

/** Ends a cure that corrects kubeadm's input, since a run reads that only when it starts. */
export const thenRetry = 'Then run `bootstrapctl retry --node NODE` on a workstation, or replace a finished node.';
