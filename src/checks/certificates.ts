import { join } from 'node:path';
import { kubeletCredential } from '../bottlerocket/kubelet-files.ts';
import { etcdadmPkiPath, hostView } from '../bottlerocket/paths.ts';
import { diagnose } from '../diagnoses/diagnosis.ts';
import { pkiPath, readKubeconfig } from '../kubeadm/outputs.ts';
import { knownCa } from '../node/credentials/api.ts';
import type { Machine } from '../node/machine.ts';
import { parseCertificate } from '../system/pki.ts';
import { wholeSeconds } from '../system/units.ts';
import { type Finding, fine, found, skipped, warning } from './finding.ts';

export type Validity = { name: string; from: Date; to: Date };

function validities(pems: Record<string, string | undefined>): Validity[] {
  return Object.entries(pems).flatMap(([name, pem]) => {
    const certificate = parseCertificate(pem);
    return certificate ? [{ name, from: new Date(certificate.validFrom), to: new Date(certificate.validTo) }] : [];
  });
}

export function judgeValidity(certificates: Validity[], time: Date): Finding | undefined {
  const here = `this machine's clock says ${wholeSeconds(time.getTime())}`;
  const early = certificates.find(({ from }) => from > time);
  if (early)
    return found(diagnose('clock-skew', `${early.name} is valid from ${early.from.toISOString()}, but ${here}.`));
  const late = certificates.find(({ to }) => to < time);
  return late && found(diagnose('certificate-expired', `${late.name} expired at ${late.to.toISOString()}; ${here}.`));
}

export async function checkClock(machine: Machine): Promise<Finding> {
  const { files, profile } = machine;
  const authorities = validities({
    'The cluster CA': (await knownCa(machine)) ?? profile.join?.discoveryCa,
    'The etcd CA': files.text(pkiPath('etcd/ca.crt')) ?? files.text(etcdadmPkiPath('ca.crt')),
  });
  const time = new Date();
  if (authorities.length === 0) return skipped(`It is ${time.toISOString()}; there is no CA here to compare with.`);
  return judgeValidity(authorities, time) ?? fine(`${time.toISOString()} is within the validity of every CA.`);
}

export function checkCertificates({ files }: Pick<Machine, 'files'>): Finding {
  const paths = [pkiPath(''), pkiPath('etcd'), etcdadmPkiPath('')]
    .flatMap((folder) => files.list(folder).map((name) => join(folder, name)))
    .filter((path) => path.endsWith('.crt'));
  const all = validities({
    ...Object.fromEntries(paths.map((path) => [hostView(path), files.text(path)])),
    'admin.conf': readKubeconfig(files, 'admin')?.tls.cert,
    "the kubelet's client certificate": kubeletCredential(files),
  }).sort((a, b) => a.to.getTime() - b.to.getTime());
  const [first] = all;
  if (!first) return skipped('There are no certificates yet.');
  const date = first.to.toISOString().slice(0, 10);
  return (
    judgeValidity(all, new Date()) ?? fine(`${all.length} are valid; the first to expire is ${first.name}, on ${date}.`)
  );
}

/** `unreached` names the servers whose certificates could not be read. */
export type ClusterCertificates = { certificates: Validity[]; unreached: string[] };

const day = 86_400_000;
const soon = 30 * day;

export function checkExpiry({ certificates, unreached }: ClusterCertificates): Finding[] {
  const unseen = unreached.length > 0 ? [skipped(`Not seen: no direct connection to ${unreached.join(', ')}.`)] : [];
  return [judgeExpiry(certificates, new Date()), ...unseen];
}

function judgeExpiry(certificates: Validity[], time: Date): Finding {
  const [first] = certificates.toSorted((a, b) => a.to.getTime() - b.to.getTime());
  if (!first) throw new Error('No certificate could be read.');
  const invalid = judgeValidity(certificates, time);
  if (invalid) return invalid;
  const left = first.to.getTime() - time.getTime();
  const expiry = `${first.name} expires on ${first.to.toISOString().slice(0, 10)}`;
  if (left > soon) return fine(`${expiry}, first of ${certificates.length}.`);
  const days = Math.floor(left / day);
  const inWords = ['less than a day', '1 day'][days] ?? `${days} days`;
  const problem = diagnose('certificate-near-expiry', `${expiry}, in ${inWords}.`);
  return left < day ? found(problem) : warning(problem);
}
