import { redactQuoted, rememberValues, rememberWithheld } from './quoted.ts';
import { redacted, rememberToken, rememberUrlPassword, withoutUserInfo } from './secrets.ts';
import { rememberSecretsInFile } from './user-files.ts';

/** The dotted paths of the texts that are shown. A list adds nothing to a path. */
const harmlessSetting = new RegExp(
  `^(?:${[
    String.raw`motd|metrics\..*|aws\.region|ntp\.time-servers|dns\.(?:name-servers|search-list)|kernel\.(?:lockdown|sysctl\..*)`,
    String.raw`network\.(?:hostname|hosts|no-proxy)|updates\.(?:version-lock|\w+-base-url)`,
    String.raw`(?:host|bootstrap)-containers\.[^.]+\.(?:source|mode)`,
    String.raw`container-registry\.(?:mirrors\.(?:registry|endpoint)|credentials\.registry)`,
    String.raw`kubernetes\.(?:api-server|authentication-mode|cloud-provider|cluster-(?:dns-ip|domain|name))`,
    String.raw`kubernetes\.(?:hostname-override(?:-source)?|node-ip|pod-infra-container-image|provider-id)`,
    String.raw`kubernetes\.(?:node-labels|node-taints|eviction-[a-z-]+|(?:kube|system)-reserved)\..*`,
    String.raw`kubernetes\.(?:\w+-manager-[a-z-]+|image-gc-[a-z-]+|shutdown-[a-z-]+|container-log-max-size|allowed-unsafe-sysctls)`,
  ].join('|')})$`,
);

const secretSetting = /(?:password|auth|token|secret|key|credentials)$|\.environment\./;

type Withheld = { path: string; text: string }[];

/**
 * The host's settings with every name, switch and number, but only the texts that are known to be harmless.
 * `redactQuoted` learns the texts that were withheld.
 */
export function publicSettings(settings: Record<string, unknown>): unknown {
  const withheld: Withheld = [];
  const shown = publicValue(settings, '', withheld);
  const shownText = JSON.stringify(shown);
  for (const { text } of withheld) rememberWithheld(text, shownText);
  rememberSecretSettings(settings);
  return shown;
}

/** Teaches the redactor only the settings that are meant to be secret, since a run must still be able to quote errors. */
export function rememberSecretSettings(settings: Record<string, unknown>): void {
  const withheld: Withheld = [];
  publicValue(settings, '', withheld);
  for (const { path, text } of withheld) {
    const decoded = (): string => Buffer.from(text, 'base64').toString();
    if (path.endsWith('.bootstrap-token')) rememberToken(text);
    else if (path.endsWith('.user-data')) rememberSecretsInFile(decoded());
    // This is `user:password` in base64, and a registry's error may quote the password alone.
    else if (path.endsWith('.credentials.auth')) rememberValues([text, decoded().replace(/^[^:]*:/, '')]);
    else if (secretSetting.test(path)) rememberValues([text]);
  }
}

/**
 * An applier's error may quote a line of a rendered TOML file, or an answer of the settings API. Those can hold a value
 * that has since been replaced, which `publicSettings` has never seen.
 */
export function withoutQuotedSettings(line: string): string {
  return line.replace(/((?:^|: )\s*\d+ \| ).*/, `$1${redacted}`).replace(/\{\\*"[^"]*":.*/, redacted);
}

function publicValue(value: unknown, path: string, withheld: Withheld): unknown {
  if (Array.isArray(value)) return value.map((item) => publicValue(item, path, withheld));
  if (typeof value === 'object' && value !== null) {
    const entries = Object.entries(value).map(([key, item]) => {
      return [key, publicValue(item, path ? `${path}.${key}` : key, withheld)];
    });
    return Object.fromEntries(entries);
  }
  if (typeof value !== 'string' || value === '') return value;
  if (path === 'network.https-proxy') {
    rememberUrlPassword(value);
    return withoutUserInfo(value);
  }
  if (harmlessSetting.test(path)) return redactQuoted(value);
  withheld.push({ path, text: value });
  return redacted;
}
