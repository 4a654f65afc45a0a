import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { bindingRefusalIn, statusMessage } from '../../kubernetes/failures.ts';
import { flagOf, type Pod, probeUrls } from '../../kubernetes/manifest.ts';
import { isOwnPod } from '../../redaction/own-pods.ts';
import { redactQuoted } from '../../redaction/quoted.ts';
import { bareHost } from '../../system/network/addresses.ts';
import type { HttpResponse } from '../../system/network/http.ts';

/** The flags by which a component may turn away the kubelet's probe, which has no credentials. */
const accessFlags = [
  'authentication-config',
  'authorization-config',
  'authorization-mode',
  'authorization-always-allow-paths',
];

function flagsAmong(pod: Pod | undefined, names: string[]): string[] {
  return names.flatMap((name) => {
    const value = flagOf(pod, name);
    return value === undefined ? [] : `--${name}=${value}`;
  });
}

/** For a program that runs, but turns its own probe away. `seen` says what it answered. */
export function whyProbeRefused(
  key: string,
  pod: Pod | undefined,
  answer: HttpResponse,
  seen: string,
): Diagnosis | undefined {
  const { status, body } = answer;
  if (status !== 401 && status !== 403) return undefined;
  const anonymous = flagOf(pod, 'anonymous-auth');
  if (status === 401 && /^(?:false|f|0)$/i.test(anonymous ?? '')) {
    return diagnose('anonymous-auth-disabled', `${seen} It runs with --anonymous-auth=${anonymous}.`);
  }
  const message = statusMessage(body);
  const words = message && `It says: ${redactQuoted(message)}`;
  const isOurs = isOwnPod(key);
  const refusal = words && isOurs ? `${seen} ${words}` : seen;
  const usesRbac = flagOf(pod, 'authorization-mode')?.includes('RBAC');
  const binding = key === 'kube-apiserver' && usesRbac && bindingRefusalIn(refusal);
  if (binding) return binding;
  const flags = flagsAmong(pod, accessFlags);
  const evidence = flags.length > 0 ? `${refusal}\nIt runs with ${flags.join(' ')}.` : refusal;
  return diagnose('probe-refused', evidence, isOurs ? {} : { excerpt: words });
}

/** For a program that its flags make listen elsewhere than where its probe looks. */
export function whyProbeMisses(pod: Pod | undefined, seen: string): Diagnosis | undefined {
  const [url] = probeUrls(pod);
  if (!url) return undefined;
  const [port, address, metrics] = ['secure-port', 'bind-address', 'listen-metrics-urls'].map((name) =>
    flagOf(pod, name),
  );
  const probedPort = new URL(url).port || '443';
  const misses = [
    port && port !== probedPort && 'secure-port',
    address && !['0.0.0.0', '::', bareHost(url)].includes(address) && 'bind-address',
    metrics !== undefined && !metrics.includes(`:${probedPort}`) && 'listen-metrics-urls',
  ].filter((name) => typeof name === 'string');
  const flags = flagsAmong(pod, misses.filter(Boolean));
  return flags.length > 0 ? diagnose('probe-misdirected', `${seen} It runs with ${flags.join(' ')}.`) : undefined;
}
