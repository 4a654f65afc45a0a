const proxyVariable = /^(?:https?|all|no)_proxy$/i;

export function proxyUrl(env = process.env): string | undefined {
  return env.HTTPS_PROXY || env.https_proxy || undefined;
}

/** For programs that talk only to the cluster. */
export function withoutProxy(env = process.env): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !proxyVariable.test(name)));
}

/** For kubeadm phases that copy the proxy variables into pods, which may need them to reach the outside. */
export function bypassingProxy(hosts: string[], env = process.env): NodeJS.ProcessEnv {
  if (!proxyUrl(env)) return env;
  const exceptions = [...new Set([...proxyExceptions(env), ...hosts])].join(',');
  return { ...env, NO_PROXY: exceptions, no_proxy: exceptions };
}

export function proxyExceptions(env = process.env): string[] {
  return (env.NO_PROXY ?? env.no_proxy ?? '').split(/[\s,]+/).filter(Boolean);
}
