/** Ends a cure that corrects kubeadm's input, since a run reads that only when it starts. */
export const thenRetry = 'Then run `bootstrapctl retry --node NODE` on a workstation, or replace a finished node.';
