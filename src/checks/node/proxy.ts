import type { Machine } from '../../node/machine.ts';
import { withoutUserInfo } from '../../redaction/secrets.ts';
import { proxyExceptions, proxyUrl } from '../../system/network/proxy.ts';
import { type Finding, fine } from '../finding.ts';

export function checkProxy({ env }: Pick<Machine, 'env'>): Finding {
  const url = proxyUrl(env);
  if (!url) return fine('None is set.');
  const address = withoutUserInfo(url);
  const exceptions = proxyExceptions(env).join(', ') || 'nothing';
  return fine(`${address}, except for ${exceptions}. Neither bootstrapctl nor kubeadm sends cluster traffic to it.`);
}
