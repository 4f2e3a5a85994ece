import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { BIN, start } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { commandHelp } from './help.js';

const pages = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync(repoPath('docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const read = (page) => readFileSync(repoPath(page), 'utf8');
const blocks = (page, language) =>
  [...read(page).matchAll(new RegExp(`\`\`\`${language}\\n([^]*?)\`\`\``, 'g'))].map(([, code]) => code);
const anchorsOf = (text) =>
  [...text.matchAll(/^#+ (.+)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link leads to a file and a heading that exist', () => {
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      return existsSync(repoPath(target)) && (!anchor || anchorsOf(read(target)).includes(anchor))
        ? []
        : [`${page}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});

test('the README leads to every page', () => {
  expect(pages.slice(1).filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
});

test('every documented command line uses a command and flags that exist', async () => {
  const help = await commandHelp();
  const lines = pages.flatMap(
    (page) =>
      [...blocks(page, 'sh'), ...blocks(page, 'yaml')]
        .join('\n')
        .replaceAll('\\\n', ' ')
        .match(/(?<=^|[\s(])mcprig [a-z].*/gm) ?? [],
  );
  expect(lines.length).toBeGreaterThan(30);
  const wrong = lines.flatMap((line) => {
    const own = line.split(/ -- | # | \| | && /, 1)[0];
    const text = [...help].find(([name]) => own.startsWith(`mcprig ${name}`))?.[1];
    return text && (own.match(/(?<= )--[a-z-]+/g) ?? []).every((flag) => new RegExp(`${flag}(?![\\w-])`).test(text))
      ? []
      : [line];
  });
  expect(wrong).toEqual([]);
});

test.skipIf(process.platform === 'win32')("the README's first steps work", async () => {
  const cwd = project({ 'hello.mcp.ts': blocks('README.md', 'ts')[0] });
  const steps = blocks('README.md', 'sh')
    .find((code) => code.includes('hello.mcp.ts'))
    .split('\n')
    .filter((line) => line && !line.includes('serve'));
  expect(steps.length).toBeGreaterThan(1);
  const shell = start('sh', ['-ec', [`mcprig() { "${process.execPath}" "${BIN}" "$@"; }`, ...steps].join('\n')], {
    cwd,
  });
  expect(await shell.exited, shell.stdout + shell.stderr).toBe(0);
  expect(shell.stdout).toContain('Hello, world!');
});
