import * as z from 'zod';
import type { Field } from '../field.ts';
import { checkFeatureGates } from './feature-gates.ts';
import { type ConfigVersion, clusterConfiguration, initConfiguration, joinConfiguration } from './kubeadm-schemas.ts';
import { labelKey, labelValue, taintEffects, whyReserved } from './names.ts';
import { oneOf } from './schemas.ts';
import { checkSubnets, flagValue } from './subnets.ts';

const id = 'kubeadm-config-invalid';
const versions: ConfigVersion[] = ['v1beta3', 'v1beta4'];
const mostLabels = 200;

const taints = z.array(z.looseObject({ key: labelKey, value: labelValue.nullish(), effect: oneOf(...taintEffects) }));

/** Refuses what kubeadm would refuse in one document of its config. */
export function checkKubeadmConfig(document: Field, kind: string): void {
  const version = versions.find((name) => document.at('apiVersion').value === `kubeadm.k8s.io/${name}`);
  if (!version) return;
  if (kind === 'ClusterConfiguration') {
    document.parse(clusterConfiguration(version), id);
    checkSubnets(document);
    // The image's kubeadm is of the cluster's minor. Without an exact version this is NaN, and no rule on minors applies.
    const minor = Number(/^v?1\.(\d+)\./.exec(String(document.at('kubernetesVersion').value))?.[1]);
    checkFeatureGates(document.at('featureGates'), minor);
    checkEtcd(document.at('etcd'), version, minor);
    return;
  }
  document.parse(kind === 'InitConfiguration' ? initConfiguration(version) : joinConfiguration(version), id);
  warnOfReservedLabels(document.at('nodeRegistration', 'kubeletExtraArgs'));
  if (kind === 'InitConfiguration') document.at('bootstrapTokens').items().forEach(checkToken);
  // kubeadm puts these taints on a control plane's Node, and the API server judges them. A worker's are not used.
  const ownTaints = document.at('nodeRegistration', 'taints');
  const isControlPlane = kind === 'InitConfiguration' || document.at('controlPlane').isGiven;
  if (isControlPlane && ownTaints.isGiven) ownTaints.parse(taints, id);
}

function checkEtcd(etcd: Field, version: ConfigVersion, minor: number): void {
  const external = etcd.at('external');
  if (!external.isGiven) return;
  if (etcd.at('local').isGiven) etcd.refuseOnce(id, 'It has both local and external.', 'Keep one of them.');

  const has = (key: string) => external.at(key).isGiven;
  if (has('certFile') !== has('keyFile') || (has('certFile') && !has('caFile'))) {
    external.refuseOnce(id, 'A client certificate needs certFile, keyFile and caFile.', 'Give all three.');
  }
  checkUrls(external.at('endpoints'), ['caFile', 'certFile', 'keyFile'].some(has));
  const httpEndpoints = external.at('httpEndpoints');
  if (version !== 'v1beta4' || !httpEndpoints.isGiven) return;
  if (minor < 35) httpEndpoints.warn('kubeadm has this key from 1.35, and ignores it until then.', 'Remove it.');
  else checkUrls(httpEndpoints, false);
}

function checkUrls(urls: Field, needsTls: boolean): void {
  const scheme = needsTls ? /^https:\S*$/i : /^[a-z][a-z\d+.-]*:\S*$/i;
  for (const url of urls.items()) {
    if (scheme.test(String(url.value))) continue;
    url.refuseOnce(id, `It is not ${needsTls ? 'an https' : 'a'} URL.`, 'Write it like https://10.0.0.5:2379.');
  }
}

function checkToken(token: Field): void {
  if (token.at('ttl').isGiven && token.at('expires').isGiven) {
    token.refuseOnce(id, 'It has both ttl and expires.', 'Keep one of them.');
  }
  // kubeadm gives every token a group, so the token must be able to authenticate. An empty list allows every usage.
  const usages = token.at('usages');
  const names = usages.items().map(({ value }) => value);
  if (names.length > 0 && !names.includes('authentication')) {
    usages.refuseOnce(id, 'It lacks authentication, which a token with groups needs.', 'Add it, or remove usages.');
  }
}

/** Bottlerocket's kubelet never gets these flags, but Cluster API copies the labels among them into the TOML. */
function warnOfReservedLabels(flags: Field): void {
  const labels = flagValue(flags, 'node-labels')?.split(',', mostLabels) ?? [];
  for (const label of labels) {
    const reason = whyReserved(label.replace(/=.*/s, '').trim());
    if (reason) flags.warn(`${reason} Cluster API copies it to the host's settings.`, undefined, 'node-label-reserved');
  }
}
