import { type KubeletError, mentionsName } from '../../bottlerocket/kubelet-service.ts';
import type { DiagnosisId } from '../../diagnoses/catalogue/index.ts';
import { type Diagnosis, diagnose, isSymptom } from '../../diagnoses/diagnosis.ts';
import { firstMatch, unwritableDisk } from '../../system/errors.ts';
import { askKubelet } from '../kubelet/exits.ts';
import type { Machine } from '../machine.ts';

/** Without an `id`, a cause is reported as `image-not-pulled`. */
type PullCause = { pattern: RegExp; id?: DiagnosisId; cure?: string };

/** In containerd's words. The first match wins, since an outer error often wraps a more telling one. */
const pullCauses: PullCause[] = [
  { pattern: unwritableDisk, id: 'image-store-full' },
  { pattern: /InvalidImageName|invalid reference format/, id: 'image-name-invalid' },
  { pattern: /proxyconnect|Proxy Authentication Required/, id: 'registry-proxy-failing' },
  // Go reports a proxy's refusal of CONNECT as the bare text of the status.
  { pattern: /do request: \w+ \S+: (?:Forbidden|Bad Gateway|Service Unavailable)/, id: 'registry-proxy-failing' },
  {
    pattern: /x509: certificate has expired or is not yet valid/,
    id: 'registry-untrusted',
    cure: "Compare the times that are quoted. Renew the registry's certificate, or correct this machine's clock.",
  },
  {
    pattern: /x509: (?:certificate is (?:not )?valid for|cannot validate certificate for|certificate relies on legacy)/,
    id: 'registry-untrusted',
    cure: "Reach the registry by a name that its certificate lists, or add this name to the certificate's subject alternative names.",
  },
  { pattern: /x509:|failed to verify certificate/, id: 'registry-untrusted' },
  {
    pattern: /HTTP response to HTTPS client|does not look like a TLS handshake/,
    id: 'registry-failing',
    cure: "The registry speaks plain HTTP on that port. Serve it over TLS, or name its TLS port in the image or the mirror's endpoint.",
  },
  {
    pattern: /\blookup \S+(?: on \S+)?: /,
    cure: "Add the registry's name to DNS, or correct this machine's name servers. A machine with no way out needs a registry mirror or a proxy.",
  },
  { pattern: /Too Many Requests|toomanyrequests|pull QPS exceeded/i, id: 'registry-rate-limited' },
  { pattern: /\b5\d\d (?:Internal|Not Implemented|Bad|Service|Gateway|Insufficient)/, id: 'registry-failing' },
  {
    pattern: /401 Unauthorized|403 Forbidden|access denied|authorization failed|no basic auth|insufficient_scope/,
    id: 'registry-login-needed',
  },
  {
    pattern: /no match for platform/,
    cure: 'The registry has the image only for other processors. Copy it again with all of its platforms.',
  },
  {
    pattern: /: not found|404 Not Found|manifest unknown|ErrImageNeverPull/,
    cure: "Copy the image to the registry or its mirror, or correct its name and tag in the cluster's configuration. The kubelet keeps trying.",
  },
  {
    pattern: /TLS handshake timeout/,
    cure: 'The registry takes the connection, but TLS stalls. Check the MTU of the path to it, and any firewall that inspects TLS.',
  },
  {
    pattern: /dial tcp|i\/o timeout|connection reset|network is unreachable|: (?:unexpected )?EOF/,
    cure: 'Open the route and firewall from this machine to the address that is quoted, and check that the registry runs there.',
  },
  {
    pattern: /unexpected (?:status|media type|commit)|failed size validation|invalid character|content size of zero/,
    id: 'registry-failing',
  },
];

const failedPull =
  /ErrImage|ImagePullBackOff|InvalidImageName|PullImage from image service failed|Failed to pull image/;

const pauseImage = /failed to get sandbox image (\S+?):? /;

/** Why the kubelet's latest try to get the image failed. The pause image is pulled first, so it counts too. */
export function pullFailure(errors: KubeletError[], image: string): Diagnosis | undefined {
  const failures = errors.filter(({ message }) => {
    return pauseImage.test(message) || (failedPull.test(message) && mentionsName(message, image));
  });
  // Between tries, older kubelets say only that they are backing off.
  const latest = failures.findLast(
    ({ message }) => firstMatch(pullCauses, message) || !message.includes('ImagePullBackOff'),
  );
  if (!latest) return undefined;

  const { id = 'image-not-pulled', ...details } = firstMatch(pullCauses, latest.message) ?? {};
  const pause = pauseImage.exec(latest.message)?.[1];
  if (!pause) return diagnose(id, `The last try to pull ${image} failed.\n${latest.quote}`, details);
  const seen = `No pod can start: the last try to pull the pause image ${pause} failed.\n${latest.quote}`;
  if (pause.startsWith('localhost/')) {
    const builtIn = 'This host imports its own pause image whenever the kubelet starts. Restart the kubelet.';
    return diagnose('pause-image-not-pulled', seen, { cure: builtIn, action: { kind: 'restart-kubelet' } });
  }
  const cause = diagnose(id, seen, details);
  return isSymptom(cause) ? diagnose('pause-image-not-pulled', seen) : { ...cause, id: 'pause-image-not-pulled' };
}

/** Why the images are not on the node yet. A pull that fails says more than one that is only slow. */
export async function explainPulls(machine: Machine, images: string[]): Promise<Diagnosis> {
  const { errors, exit } = await askKubelet(machine);
  if (exit) return exit;
  const causes = images.map(
    (image) => pullFailure(errors, image) ?? diagnose('image-not-pulled', `${image} is not on the node yet.`),
  );
  const failure = causes.find((cause) => !isSymptom(cause));
  return failure ?? diagnose('image-not-pulled', causes.map(({ seen }) => seen).join('\n'));
}
