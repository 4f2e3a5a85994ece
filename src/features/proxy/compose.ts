// Puts the policy around each server, and makes several into one. A single server without a policy is used as it is.
import type { ProxiedTarget } from './targets.ts';
import type { OpenUpstream } from './upstream.ts';

export interface PolicySettings {
  include?: readonly string[] | undefined;
  exclude?: readonly string[] | undefined;
  readOnly?: boolean | undefined;
  /** A path. */
  lock?: string | undefined;
  /** Where relative paths start, if that is not where the proxy was started. */
  directory?: string | undefined;
}

type Guard = (open: OpenUpstream, server: ProxiedTarget) => OpenUpstream;

async function guardFor(
  servers: readonly ProxiedTarget[],
  { include = [], exclude = [], readOnly = false, lock: path, directory }: PolicySettings,
  warn: (message: string) => void,
): Promise<Guard> {
  const hasGlobs = include.length + exclude.length > 0;
  const hasPolicy = ({ target }: ProxiedTarget) =>
    hasGlobs || readOnly || path !== undefined || target.entry?.asWritten.filtersTools;
  if (!servers.some(hasPolicy)) return (open) => open;
  const [{ Globs }, { guarded }, { Policy }, { requireLock }] = await Promise.all([
    import('./policy/globs.ts'),
    import('./policy/guard.ts'),
    import('./policy/policy.ts'),
    import('../../contract/lock.ts'),
  ]);
  const rules = {
    globs: hasGlobs ? new Globs(include, exclude, servers.length, warn) : undefined,
    isReadOnly: readOnly,
    lock: path === undefined ? undefined : requireLock(path),
    folder: directory && process.cwd(),
    warn,
  };
  return (open, server) => (hasPolicy(server) ? guarded(open, new Policy(server, rules)) : open);
}

export async function compose(
  servers: readonly ProxiedTarget[],
  upstreamOf: (server: ProxiedTarget) => OpenUpstream,
  settings: PolicySettings,
  warn: (message: string) => void,
): Promise<OpenUpstream> {
  const guard = await guardFor(servers, settings, warn);
  const all = servers.map((server) => ({
    name: server.name ?? '',
    open: guard(upstreamOf(server), server),
  }));
  return all[0]?.name === '' ? all[0].open : (await import('./aggregate/aggregate.ts')).aggregate(all, warn);
}
