import { mkdirSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readTextFile, writeAtomically } from '../../src/common/files.ts';
import { project } from '../support/project.js';

test('a written file replaces the old one, is private and leaves no draft', () => {
  const folder = join(project(), 'new');
  for (const text of ['old', 'new']) writeAtomically(join(folder, 'a'), text);
  expect(readTextFile(join(folder, 'a'))).toBe('new');
  if (process.platform !== 'win32') expect(statSync(join(folder, 'a')).mode & 0o777).toBe(0o600);

  mkdirSync(join(folder, 'b'));
  expect(() => writeAtomically(join(folder, 'b'), 'text')).toThrow();
  expect(readdirSync(folder).sort()).toEqual(['a', 'b']);
});

test('a byte order mark is dropped, and an unreadable file is named with its cause', () => {
  const folder = project({ marked: '\ufeffé', wide: Buffer.from('\ufeffé', 'utf16le') });
  expect(readTextFile(join(folder, 'marked'))).toBe('é');
  expect(() => readTextFile(join(folder, 'wide'))).toThrow(/wide is not UTF-8/);
  expect(() => readTextFile(join(folder, 'absent'))).toThrow(/Cannot read .*absent/);
});
