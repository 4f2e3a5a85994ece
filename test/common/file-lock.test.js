import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { FileLock, withFileLock } from '../../src/common/file-lock.ts';
import { project } from '../support/project.js';

const read = (path) => readFileSync(path, 'utf8');
const append = (path, text, options) =>
  withFileLock(
    path,
    async (lock) => {
      const before = read(path);
      await turn();
      lock.replace([before, text]);
    },
    options,
  );
const onPosix = test.skipIf(process.platform === 'win32');

onPosix('writers take turns whatever name they use, and the link and the mode stay', async () => {
  const folder = project({ file: '' });
  const [file, link] = [join(folder, 'file'), join(project(), 'link')];
  symlinkSync(file, link);
  chmodSync(file, 0o664);
  await Promise.all([...'abcdefgh'].map((letter, at) => append(at % 2 ? file : link, letter)));
  expect([...read(file)].sort().join('')).toBe('abcdefgh');
  expect([lstatSync(link).isSymbolicLink(), statSync(file).mode & 0o777]).toEqual([true, 0o664]);
  expect(readdirSync(folder)).toEqual(['file']);
});

onPosix('a link to a file that does not exist yet stays a link', async () => {
  const link = join(project(), 'link');
  symlinkSync('later/file', link);
  await withFileLock(link, (lock) => lock.replace(['text']));
  expect([lstatSync(link).isSymbolicLink(), read(link)]).toEqual([true, 'text']);
});

test.each([
  ['long ago', 0],
  ['by a clock that is ahead', Date.now() / 1000 + 3600],
])('the lock and the draft that a killed writer left %s are cleared away', async (_name, time) => {
  const folder = project({ file: 'a', 'file.mcprig-draft': 'half' });
  mkdirSync(join(folder, 'file.mcprig-lock'));
  utimesSync(join(folder, 'file.mcprig-lock'), time, time);
  await Promise.all(['b', 'b'].map((letter) => append(join(folder, 'file'), letter)));
  expect([read(join(folder, 'file')), readdirSync(folder)]).toEqual(['abb', ['file']]);
});

test('a writer whose lock was taken over neither writes nor releases the new lock', async () => {
  const folder = project({ file: 'a' });
  const file = join(folder, 'file');
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - 60_000 });
  const slow = await FileLock.acquire(file).finally(vi.useRealTimers);
  await withFileLock(file, (lock) => {
    expect(() => slow.replace(['lost'])).toThrow('took over');
    slow.release();
    lock.replace(['b']);
  });
  expect([read(file), readdirSync(folder)]).toEqual(['b', ['file']]);
});

test('a failed write changes nothing and leaves nothing', async () => {
  const folder = project({ file: 'a' });
  function* failing() {
    yield 'half';
    throw new Error('no space');
  }
  await expect(withFileLock(join(folder, 'file'), (lock) => lock.replace(failing()))).rejects.toThrow('no space');
  expect([read(join(folder, 'file')), readdirSync(folder)]).toEqual(['a', ['file']]);
});

test('a wait for the lock can be stopped, and has a limit that names the lock', async () => {
  const file = join(project(), 'file');
  writeFileSync(file, '');
  await withFileLock(file, async () => {
    await expect(append(file, 'a', { timeoutMs: 0 })).rejects.toThrow('file.mcprig-lock');
    await expect(append(file, 'a', { signal: AbortSignal.timeout(1) })).rejects.toThrow(/abort/);
  });
  expect(read(file)).toBe('');
});
