import * as z from 'zod';
import { isMapping } from '../../system/mapping.ts';
import { readFileDiscovery } from './discovery-file.ts';
import { defaultApiPort } from './endpoint.ts';
import type { FileSet } from './files.ts';
import type { Findings } from './findings.ts';
import type { Located } from './located.ts';
import { endpoint, listOf, optionalToken, refuse, requiredText, section } from './schemas.ts';
import type { JoinConfig } from './user-data.ts';

type Discovery = Pick<JoinConfig, 'endpoint' | 'token' | 'discovery' | 'discoveryCa'>;

const tlsBootstrap = section({ tlsBootstrapToken: optionalToken });

const access = section({
  apiServerEndpoint: endpoint(defaultApiPort),
  token: optionalToken.transform((token, context) => {
    return token ?? refuse(context, 'It is missing or empty.', { id: 'token-malformed' });
  }),
});

const hash = requiredText
  .transform((text) => text.toLowerCase())
  .refine((text) => /^sha256:[0-9a-f]{64}$/.test(text), 'It is not "sha256:" and 64 hex digits.');

const trust = section({ caCertHashes: listOf(hash), unsafeSkipCAVerification: z.boolean().nullish() }).refine(
  ({ caCertHashes, unsafeSkipCAVerification }) => unsafeSkipCAVerification || caCertHashes.length > 0,
  { path: ['caCertHashes'], error: 'It is empty and unsafeSkipCAVerification is not set, which kubeadm refuses.' },
);

export function readDiscovery(discovery: Located, files: FileSet, findings: Findings): Discovery | undefined {
  const tlsToken = discovery.parse(tlsBootstrap)?.tlsBootstrapToken;
  const byToken = discovery.at('bootstrapToken');
  const byFile = discovery.at('file');
  if (byToken.isGiven === byFile.isGiven) return discovery.invalid('It needs exactly one of bootstrapToken and file.');
  return byToken.isGiven ? readTokenDiscovery(byToken, tlsToken) : readFileDiscovery(discovery, files, findings);
}

function readTokenDiscovery(byToken: Located, tlsToken: string | undefined): Discovery | undefined {
  const server = byToken.parse(access);
  const caCertHashes = byToken.parse(trust)?.caCertHashes;
  if (!server || !caCertHashes) return undefined;
  const { apiServerEndpoint, token } = server;
  // The document goes on to kubeadm, which needs the port written out.
  if (isMapping(byToken.value)) byToken.value.apiServerEndpoint = apiServerEndpoint;
  return { endpoint: apiServerEndpoint, token: tlsToken ?? token, discovery: { token, caCertHashes } };
}
