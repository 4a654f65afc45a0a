export function isBootstrapToken(text: string): boolean {
  return /^[a-z0-9]{6}\.[a-z0-9]{16}$/.test(text);
}

/** Gives a token's public first half. Malformed text may be secret from its start, so none of it is returned. */
export function tokenId(token: string): string {
  return isBootstrapToken(token) ? token.slice(0, 6) : '(malformed)';
}
