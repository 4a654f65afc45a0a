import { X509Certificate } from 'node:crypto';
import { mkdtemp, readdir, readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { decodeText, readBounded } from '../../input/text.ts';
import { errorMessage } from '../../system/errors.ts';
import { failure } from '../bundles/failure.ts';

/** The value of SSL_CERT_DIR for a call about this image: the given CAs, Docker's for its registry, and the system's. */
export async function certificateFolders(image: string, givenCas: string, scratch: string): Promise<string> {
  const [host = ''] = image.split('/');
  // Docker's folders cannot be listed as they are: their names may have a port, and Go splits the list at colons.
  const folder = await mkdtemp(join(scratch, 'ca-'));
  await writeFile(join(folder, 'ca.crt'), [givenCas, ...(await dockerCas(host))].join('\n'));
  return `${folder}:${process.env.SSL_CERT_DIR || '/etc/ssl/certs:/etc/pki/tls/certs'}`;
}

async function dockerCas(host: string): Promise<string[]> {
  const cas: string[] = [];
  for (const folder of [join('/etc/docker/certs.d', host), join(homedir(), '.docker/certs.d', host)]) {
    const names = await readdir(folder).catch(() => []);
    for (const name of names.filter((name) => name.endsWith('.crt'))) {
      // Only root may be able to read it. If the CA is needed, the failure of TLS says so.
      cas.push(await readFile(join(folder, name), 'utf8').catch(() => ''));
    }
  }
  return cas;
}

/** Go skips a certificate that it cannot parse, which would look like a fault of the registry. */
export async function readCertificates(file: string): Promise<string> {
  try {
    const text = decodeText(await readBounded(file));
    const blocks = [...text.matchAll(/-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----/g)];
    if (blocks.length === 0) throw new Error('It holds none.');
    return blocks.map(([, body = '']) => new X509Certificate(Buffer.from(body, 'base64')).toString()).join('');
  } catch (cause) {
    throw failure('adopt-ca-unusable', `It cannot be read as PEM certificates: ${errorMessage(cause)}`, file, cause);
  }
}
