import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buildId, buildIfStale } from '../../scripts/build/build-id.js';
import { installedFile, VERSION } from '../../src/common/installation.ts';
import { project, repoPath } from '../support/project.js';

/** Its build copies one source file, and fails if that file says so. */
const checkout = () =>
  project({
    'package.json': '{ "type": "module" }',
    'package-lock.json': '{}',
    'tsconfig.json': '{}',
    'src/a.ts': 'first',
    'commands/b.ts': '',
    'ui/main.css': '',
    'dist/output': '',
    'scripts/build/build-id.js': readFileSync(repoPath('scripts/build/build-id.js'), 'utf8'),
    'scripts/build.js': `import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
      import { BUILD_ID_FILE, buildId } from './build/build-id.js';
      process.chdir(import.meta.dirname + '/..');
      const source = readFileSync('src/a.ts', 'utf8');
      if (source === 'broken') throw new Error('It does not compile.');
      appendFileSync('dist/output', source + ';');
      writeFileSync(BUILD_ID_FILE, buildId());`,
  });

test('builds again only after a source has changed, and fails while one is broken', () => {
  const root = checkout();
  buildIfStale(root);
  buildIfStale(root);
  writeFileSync(join(root, 'src/a.ts'), 'second');
  buildIfStale(root);
  expect(readFileSync(join(root, 'dist/output'), 'utf8')).toBe('first;second;');
  writeFileSync(join(root, 'src/a.ts'), 'broken');
  expect(() => buildIfStale(root)).toThrow('It does not compile.');
});

test('renaming a source changes the build id', () => {
  const root = checkout();
  const before = buildId(root);
  renameSync(join(root, 'commands/b.ts'), join(root, 'commands/c.ts'));
  expect(buildId(root)).not.toBe(before);
});

test('the source knows its version and its folder without a build', () => {
  expect(installedFile('package.json')).toBe(repoPath('package.json'));
  expect(VERSION).toBe(JSON.parse(readFileSync(repoPath('package.json'), 'utf8')).version);
});
