import { availableParallelism } from 'node:os';
import { posix } from 'node:path';
import { tryReadFile } from '../../../common/files.ts';

/** The cores that the quota of one cgroup allows, in version 2 or 1. */
function quotaOf(root: string, group: string): number {
  const read = (path: string) => tryReadFile(posix.join(root, 'sys/fs/cgroup', path))?.toString();
  const both =
    read(`${group}/cpu.max`) ?? `${read(`cpu/${group}/cpu.cfs_quota_us`)} ${read(`cpu/${group}/cpu.cfs_period_us`)}`;
  const [quota, period] = both.split(/\s+/).map(Number) as [number, number];
  return quota > 0 && period > 0 ? Math.ceil(quota / period) : Number.POSITIVE_INFINITY;
}

/** The cores that this process may use. Node 20 does not count a container's CPU quota, which any parent cgroup can set. */
export function usableCores(cores = availableParallelism(), root = '/'): number {
  const groups = tryReadFile(posix.join(root, 'proc/self/cgroup'))?.toString() ?? '';
  const own = /^\d+:(?:\w+,)*cpu(?:,\w+)*:(.*)$/m.exec(groups) ?? /^0::(.*)$/m.exec(groups);
  const parts = own?.[1]?.split('/') ?? [];
  return Math.min(cores, ...parts.map((_, depth) => quotaOf(root, parts.slice(0, depth + 1).join('/'))));
}
