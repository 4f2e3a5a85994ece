import { realpathSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { discover } from '../../src/modules/discover.ts';
import { findFiles, readFound } from '../../src/modules/skills/find.ts';
import { readSkills } from '../../src/modules/skills/read.ts';
import { readFrontmatter } from '../../src/protocol/frontmatter.ts';
import { project, writeFiles } from '../support/project.js';
import { runs } from '../support/runs.js';
import { skillText } from './support.js';

function read(folder) {
  const warnings = [];
  const { skills, files } = readSkills(realpathSync(folder), { warn: (message) => warnings.push(message) });
  return { skills: skills.map(({ uri }) => uri), files: files.map(({ uri }) => uri), warnings };
}

test('dot files, packages and files outside every skill are not served', () => {
  const hidden = ['README.md', 'a/.env', 'a/.git/config', 'a/node_modules/x/index.js', '.drafts/b/SKILL.md'];
  const folder = project({ 'a/SKILL.md': skillText('a'), ...Object.fromEntries(hidden.map((name) => [name, 'x'])) });
  expect(read(folder)).toEqual({ skills: ['skill://a/SKILL.md'], files: ['skill://a/SKILL.md'], warnings: [] });
});

test('a link is served only if it stays among the visible files of the folder', () => {
  const root = project({
    'key.txt': 'x',
    'skills/a/SKILL.md': skillText('a'),
    'skills/.env': 'x',
    'skills/shared.md': 'x',
  });
  const links = {
    out: '../../key.txt',
    up: '../..',
    hidden: '../.env',
    loop: '..',
    broken: 'none',
    in: '../shared.md',
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, 'skills/a', name));
  const { files, warnings } = read(join(root, 'skills'));
  expect(files).toEqual(['skill://a/SKILL.md', 'skill://a/in']);
  expect(warnings).toHaveLength(5);
});

test.each([
  ['the file', 'skills/a/docs/x.md', 'private/x.md'],
  ['its folder', 'skills/a/docs', 'private'],
])('a link that replaces %s after the search is not read', (_what, link, target) => {
  const root = realpathSync(project({ 'skills/a/docs/x.md': 'public', 'private/x.md': 'private' }));
  const [found] = findFiles(join(root, 'skills'), { warn() {} });
  rmSync(join(root, link), { recursive: true });
  symlinkSync(join(root, target), join(root, link));
  expect(() => readFound(found, () => {})).toThrow('Cannot read');
});

test.each([
  ['# Title\n', ':1: It does not start with frontmatter'],
  ['---\rname: a\r---\r', ':1: Its lines end in CR alone'],
  ['---\nname: a\n', ':1: Its frontmatter has no closing line'],
  ['\ufeff---\r\nname: a\r\ndescription: Use when: asked\r\n---\r\n', ':3: Its frontmatter is not valid YAML'],
  [skillText('a', 'name: a\n'), ':4: Its frontmatter is not valid YAML'],
  ['---\n- a\n---\n', ':2: Its frontmatter is not a mapping'],
  ['---\ndescription: d\nname: A_b\n---\n', ':3: "A_b" is not a valid name'],
  [skillText('b'), ':2: The skill is named "b", but its folder "a"'],
  ['---\nname: a\n---\n', ':1: The description is missing'],
  [`---\nname: a\ndescription: ${'x'.repeat(1025)}\n---\n`, ':3: The description has 1025 characters'],
  [skillText('a', 'metadata:\n  id: 12345678901234567890\n'), ':5: JSON cannot carry this number'],
  [skillText('a', 'x: &x [*x]\n'), ':1: Its frontmatter has no JSON form'],
  [Buffer.from(`\ufeff${skillText('a')}`, 'utf16le'), ':1: It is not UTF-8 text'],
])('a wrong SKILL.md is an error with its line: %#', (text, message) => {
  expect(() => read(project({ 'a/SKILL.md': text }))).toThrow(`SKILL.md${message}`);
});

test('a skill inside another is listed, and a template inside one is only a file', () => {
  const folder = project({ 'a/SKILL.md': skillText('a'), 'a/b/SKILL.md': skillText('b'), 'a/t/SKILL.md': '{{name}}' });
  expect(read(folder)).toMatchObject({
    skills: ['skill://a/SKILL.md', 'skill://a/b/SKILL.md'],
    files: { length: 3 },
    warnings: [expect.stringContaining('only as a file')],
  });
});

test('the folder may be one skill, under any name', () => {
  expect(read(project({ 'SKILL.md': skillText('a'), 'x.md': '' })).files).toEqual([
    'skill://a/SKILL.md',
    'skill://a/x.md',
  ]);
});

test.each([
  ['512 files', Object.fromEntries(Array.from({ length: 512 }, (_, index) => [`a/${index}`, '']))],
  ['16 MiB', { 'a/big': Buffer.alloc(16 * 2 ** 20) }],
])('a skill over %s is refused', (limit, files) => {
  expect(() => read(project({ 'a/SKILL.md': skillText('a'), ...files }))).toThrow(`over the limit of ${limit}`);
});

test('a project has skills only if it is told so, and a module inside one is not run', () => {
  const files = { 'skills/a/SKILL.md': skillText('a'), 'skills/a/example.mcp.ts': '' };
  expect(discover(project(files)).skills).toBeUndefined();
  const stating = (skills) => project({ ...files, 'package.json': JSON.stringify({ mcprig: { skills } }) });
  expect(discover(stating('skills'))).toMatchObject({
    name: 'shop',
    files: [],
    skills: expect.stringMatching(/skills$/),
  });
  expect(() => discover(stating('skils'))).toThrow('is not a folder');
  expect(() => discover(stating(true))).toThrow('holds no skills');
});

test('frontmatter is read back as it was written, with either line ending', () => {
  const fields = fc.dictionary(fc.stringMatching(/^[a-z-]{1,8}$/), fc.jsonValue({ maxDepth: 2 }));
  fc.assert(
    fc.property(fields, fc.constantFrom('\n', '\r\n'), fc.string(), (given, ending, body) => {
      const text = `---\n${stringify(given)}---\n${body}`.replaceAll('\n', ending);
      expect(readFrontmatter(text).fields).toEqual(JSON.parse(JSON.stringify(given)));
    }),
    { seed: 1, ...runs(200) },
  );
});

test('any text gives fields or a line within it', () => {
  const line = fc.constantFrom(
    '---',
    'a: b',
    '  - &x [',
    '*x',
    'a: "',
    '? {',
    '\t',
    '...',
    '%YAML',
    '<<: *x',
    '!!binary',
  );
  fc.assert(
    fc.property(fc.array(line), (lines) => {
      const { fields, line = 1 } = readFrontmatter(['---', ...lines, '---'].join('\n'));
      expect(line).toBeLessThanOrEqual(fields ? 1 : lines.length + 2);
    }),
    { seed: 1, ...runs(400) },
  );
});

test('all errors come at once, and a skill can be left out without editing it', () => {
  const folder = project({
    'a/SKILL.md': skillText('a'),
    'b/SKILL.md': '---\nname: B\n---\n',
    'old/c/SKILL.md': 'No frontmatter.',
  });
  expect(() => read(folder)).toThrow(
    expect.objectContaining({
      message: expect.stringMatching(/3 errors:\n.*b.SKILL.md:2.*\n.*description.*\n.*c.SKILL.md:1/),
      fix: expect.stringMatching(/"b" on a line of .*\.mcprig-skip/),
    }),
  );
  writeFiles(folder, { '.mcprig-skip': '\ufeff# Not ours\r\n./b/\r\n\r\nold\\c\r\ngone\r\n' });
  expect(read(folder)).toEqual({
    skills: ['skill://a/SKILL.md'],
    files: ['skill://a/SKILL.md'],
    warnings: [expect.stringContaining('.mcprig-skip:5: This line leaves nothing out.')],
  });
});

test('a folder of skills that are not stated is told what works for every command', () => {
  expect(() => discover(project({ 'skills/a/SKILL.md': skillText('a') }))).toThrow(
    expect.objectContaining({ fix: expect.stringMatching(/package\.json\. serve and pack also take --skills/) }),
  );
});
