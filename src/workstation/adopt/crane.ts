import { execa } from 'execa';
import type { DiagnosisId } from '../../diagnoses/catalogue/index.ts';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { redact } from '../../redaction/secrets.ts';
import { formatDuration } from '../../system/units.ts';
import { failure } from '../bundles/failure.ts';
import { certificateFolders, readCertificates } from './trust.ts';

export type CraneCall = {
  /** The image or repository that the call is about. */
  subject: string;
  command: string[];
  operands: string[];
  /** A call that moves layers gets more time. */
  movesLayers?: boolean;
};

/** Runs crane and returns its output. */
export type Crane = (call: CraneCall) => Promise<Buffer>;

/** The registry answered that it has no such image. */
export class NotFoundError extends DiagnosedError {}

const questionTimeout = 2 * 60_000;
const transferTimeout = 60 * 60_000;
const largestOutput = 500_000_000;
const longestReason = 600;

/** A bare 404 counts only for a manifest. For `/v2/` itself, it means that the server is no registry. */
const notFound = /\b(?:MANIFEST_UNKNOWN|NAME_UNKNOWN|NOT_FOUND)\b|\/manifests\/\S+ unexpected status code 404/;

/** crane's errors name the image again, and then the URL that it made of the name. */
const repeatedName = /^fetching \w+ \S+: |\b(?:GET|HEAD|PUT|POST|PATCH) https:\S+\/v2\/\S+\/\S+: /g;

/** The first match wins. crane also tries plain HTTP on a private address, and reports that failure after the first. */
const causes: [RegExp, DiagnosisId][] = [
  [/x509:|tls: failed to verify/, 'adopt-registry-untrusted'],
  [/\b(?:UNAUTHORIZED|DENIED)\b|status code 40[13]|error getting credentials/, 'adopt-registry-login'],
  [/dial tcp|proxyconnect|i\/o timeout|handshake timeout|connection reset|\bEOF\b/, 'adopt-registry-unreachable'],
];

/** crane finds Docker's credentials and the proxy variables by itself. `caFile` adds to the CAs that it trusts. */
export async function openCrane(scratch: string, caFile?: string): Promise<Crane> {
  const givenCas = caFile === undefined ? '' : await readCertificates(caFile);
  return async ({ subject, command, operands, movesLayers }) => {
    const timeout = movesLayers ? transferTimeout : questionTimeout;
    const result = await execa('crane', [...command, '--', ...operands], {
      env: { SSL_CERT_DIR: await certificateFolders(subject, givenCas, scratch) },
      stdin: 'ignore',
      encoding: 'buffer',
      stripFinalNewline: false,
      maxBuffer: largestOutput,
      timeout,
      reject: false,
    });
    if (!result.failed) return Buffer.from(result.stdout);

    if (result.code === 'ENOENT') throw failure('adopt-crane-missing', 'There is no crane on the PATH.');
    const failed = `crane ${command[0]} failed:`;
    if (result.timedOut) {
      throw failure('adopt-registry-unreachable', `${failed} it took more than ${formatDuration(timeout)}.`, subject);
    }
    const reason = reasonIn(Buffer.from(result.stderr ?? '').toString()) || redact(result.shortMessage ?? '');
    const id = causes.find(([pattern]) => pattern.test(reason))?.[1];
    const seen = `${failed} ${reason.replace(repeatedName, '').slice(0, longestReason)}`;
    const diagnosis = diagnose(id ?? 'adopt-registry-failed', seen, { place: subject });
    const Failure = !id && notFound.test(reason) ? NotFoundError : DiagnosedError;
    throw new Failure(diagnosis, { cause: result });
  };
}

/** crane logs its progress and its retries first, and ends with the error. */
function reasonIn(output: string): string {
  const start = output.search(/^Error: /m);
  const error = start < 0 ? output : output.slice(start + 'Error: '.length);
  return redact(error.trim().replace(/\s+/g, ' '));
}
