import { rememberPodSecrets } from '../../bottlerocket/pod-logs.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { bindingRefusalIn, failingChecks, statusMessage } from '../../kubernetes/failures.ts';
import { flagOf, type Pod, type ProbeKind, parsePod, probeUrls } from '../../kubernetes/manifest.ts';
import { isOwnPod } from '../../redaction/own-pods.ts';
import { redactQuoted } from '../../redaction/quoted.ts';
import { errorMessage, ranOutOfTime } from '../../system/errors.ts';
import { bareHost } from '../../system/network/addresses.ts';
import type { HttpResponse } from '../../system/network/http.ts';
import type { Machine } from '../machine.ts';

/** `isUnproven` means that the pod may be well: it answered late, as on a busy machine, or has only just started. */
export type PodFailure = { reason: string; isUnproven?: boolean; answer?: HttpResponse };

const probeTimeout = 2500;

/** Why the pod fails its own probe. A pod without a probe cannot fail it. */
export async function probe(
  { files, network, signal }: Machine,
  key: string,
  kind: ProbeKind = 'ready',
): Promise<PodFailure | undefined> {
  const manifest = renderedManifest(files, key);
  if (manifest === undefined) return { reason: 'the host has no manifest for it' };
  // A query often holds a token, and a path may hold one that the manifest gives away.
  const shown = (url: string): string => {
    rememberPodSecrets(files);
    return redactQuoted(url).replace(/[?#].*/s, '');
  };
  for (const url of probeUrls(parsePod(manifest), kind)) {
    try {
      const answer = await network.request({ url, tls: 'unverified', signal, timeout: probeTimeout });
      const { status, body } = answer;
      const checks = isOwnPod(key) ? failingChecks(body) : '';
      if (status >= 400) return { reason: `${shown(url)} answers ${status}${checks}`, answer };
    } catch (error) {
      return { reason: `${shown(url)}: ${errorMessage(error)}`, isUnproven: ranOutOfTime(error) };
    }
  }
  return undefined;
}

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
  const binding = key === 'kube-apiserver' && usesRbac && bindingRefusalIn(message ?? '', refusal);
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
  ].flatMap((name) => name || []);
  const flags = flagsAmong(pod, misses);
  return flags.length > 0 ? diagnose('probe-misdirected', `${seen} It runs with ${flags.join(' ')}.`) : undefined;
}
