export function isBootstrapToken(text: string): boolean {
  return /^[a-z0-9]{6}\.[a-z0-9]{16}$/.test(text);
}

/** The public half. Text that is not a token may be all secret, so none of it is returned. */
export function tokenId(token: string): string {
  return isBootstrapToken(token) ? token.slice(0, 6) : '(malformed)';
}
