import { expect, test } from 'vitest';
import { usableCores } from '../../src/features/serve/workers/cores.ts';
import { project } from '../support/project.js';

const V1 = '4:cpuset:/\n3:cpu,cpuacct:/docker/abc\n0::/\n';
const v1 = (quota) => ({ 'cpu/cpu.cfs_quota_us': `${quota}\n`, 'cpu/cpu.cfs_period_us': '100000\n' });

test.each([
  ['no cgroups', undefined, {}, 8],
  ['no quota', '0::/\n', { 'cpu.max': 'max 100000\n' }, 8],
  ["a container's quota, rounded up", '0::/\n', { 'cpu.max': '150000 100000\n' }, 2],
  ['a tenth of a core', '0::/\n', { 'cpu.max': '10000 100000\n' }, 1],
  ['a quota above the cores', '0::/\n', { 'cpu.max': '6400000 100000\n' }, 8],
  ["a parent's quota", '0::/a/b\n', { 'a/cpu.max': '300000 100000\n', 'a/b/cpu.max': 'max 100000\n' }, 3],
  ['version 1', V1, v1(400000), 4],
  ['version 1 with no quota', V1, v1(-1), 8],
])('--workers auto on 8 cores, with %s', (_, groups, files, cores) => {
  const inRoot = Object.entries(files).map(([name, text]) => [`sys/fs/cgroup/${name}`, text]);
  const root = project({ ...(groups && { 'proc/self/cgroup': groups }), ...Object.fromEntries(inRoot) });
  expect(usableCores(8, root)).toBe(cores);
});
