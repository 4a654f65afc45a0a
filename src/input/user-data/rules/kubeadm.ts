import * as z from 'zod';
import type { Located } from '../located.ts';
import { textThat } from './building-blocks.ts';
import { type ConfigVersion, kubeadmShapes } from './kubeadm-shapes.ts';
import { isLabelKey, isLabelValue, taintEffects, wanted, whyReserved } from './names.ts';
import { checkSubnets, flagValue } from './subnets.ts';

const id = 'kubeadm-config-invalid';
const versions: ConfigVersion[] = ['v1beta3', 'v1beta4'];
const mostLabels = 200;

const taints = z.array(
  z.looseObject({
    key: textThat(isLabelKey, wanted.labelKey),
    value: textThat(isLabelValue, wanted.labelValue).nullish(),
    effect: textThat((effect) => taintEffects.includes(effect), taintEffects.join(' or ')),
  }),
);

/** Foresees what kubeadm would refuse in one document of its config. Call it after the reader's own checks. */
export function checkKubeadmRules(document: Located, kind: keyof typeof kubeadmShapes): void {
  const version = versions.find((name) => document.at('apiVersion').value === `kubeadm.k8s.io/${name}`);
  if (!version) return;
  document.check(kubeadmShapes[kind](version), id);
  if (kind === 'ClusterConfiguration') {
    checkSubnets(document);
    checkEtcd(document.at('etcd'));
    return;
  }
  warnOfReservedLabels(document.at('nodeRegistration', 'kubeletExtraArgs'));
  if (kind === 'InitConfiguration') document.at('bootstrapTokens').items().forEach(checkToken);
  // kubeadm puts these taints on a control plane's Node, and the API server judges them. A worker's are not used.
  const ownTaints = document.at('nodeRegistration', 'taints');
  const isControlPlane = kind === 'InitConfiguration' || document.at('controlPlane').isGiven;
  if (isControlPlane && ownTaints.isGiven) ownTaints.check(taints, id);
}

function checkEtcd(etcd: Located): void {
  const external = etcd.at('external');
  if (!external.isGiven) return;
  if (etcd.at('local').isGiven) etcd.foresee(id, 'It has both local and external.', 'Keep one of them.');

  const has = (key: string) => external.at(key).isGiven;
  if (has('certFile') !== has('keyFile') || (has('certFile') && !has('caFile'))) {
    external.foresee(id, 'A client certificate needs certFile, keyFile and caFile.', 'Give all three.');
  }
  const usesTls = ['caFile', 'certFile', 'keyFile'].some(has);
  const scheme = usesTls ? /^https:\S*$/i : /^[a-z][a-z\d+.-]*:\S*$/i;
  for (const endpoint of external.at('endpoints').items()) {
    if (scheme.test(String(endpoint.value))) continue;
    endpoint.foresee(id, `It is not ${usesTls ? 'an https' : 'a'} URL.`, 'Write it like https://10.0.0.5:2379.');
  }
}

function checkToken(token: Located): void {
  if (token.at('ttl').isGiven && token.at('expires').isGiven) {
    token.foresee(id, 'It has both ttl and expires.', 'Keep one of them.');
  }
  // kubeadm gives every token a group, and an empty list of usages both of them.
  const usages = token.at('usages');
  const names = usages.items().map(({ value }) => value);
  if (names.length > 0 && !names.includes('authentication')) {
    usages.foresee(id, 'It lacks authentication, which a token with groups needs.', 'Add it, or remove usages.');
  }
}

/** Bottlerocket's kubelet never gets these flags, but Cluster API copies the labels among them into the TOML. */
function warnOfReservedLabels(flags: Located): void {
  const labels = flagValue(flags, 'node-labels')?.split(',', mostLabels) ?? [];
  for (const label of labels) {
    const reason = whyReserved(label.replace(/=.*/s, '').trim());
    if (reason) flags.warn(`${reason} Cluster API copies it to the host's settings.`, { id: 'node-label-reserved' });
  }
}
