// Writes the tables of docs/checks.md from the built command's own list of checks. `--check` only compares.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const here = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const PAGE = here('docs/checks.md');
const MARK = '<!-- The rest is written by `npm run docs:conformance`. -->';
const TRANSPORTS = { stdio: 'stdio', http: 'HTTP' };

const listing = execFileSync(process.execPath, [here('bin/mcprig.js'), 'conformance', '--list', '--json']);
const { checks, unobservable } = JSON.parse(listing);
const every = Math.max(...checks.map(({ revisions }) => revisions.length));

const cell = (text) => text.replace(/[|*_<]/g, '\\$&');
const table = (head, rows) =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

function row({ id, title, level, shouldUntil, revisions, transport, passive, spec, fix }) {
  const span = revisions.length === every ? 'all' : [...new Set([revisions.at(-1), revisions[0]])].join(' to ');
  return [
    `\`${id}\``,
    `[${cell(title)}](${spec})`,
    shouldUntil ? `${level} after ${shouldUntil}` : level,
    [span, TRANSPORTS[transport], passive && 'passive'].filter(Boolean).join(', '),
    cell(fix),
  ];
}

const areas = [...new Set(checks.map(({ id }) => id.split('.')[0]))];
const blocks = [
  '## Not checked',
  table(
    ['Requirement', 'Why it cannot be checked'],
    unobservable.map(({ obligation, reason }) => [cell(obligation), cell(reason)]),
  ),
  `## The ${checks.length} checks`,
  'A level such as "MUST after 2025-03-26" is a SHOULD up to that revision. Passive checks also run on recordings.',
  ...areas.flatMap((area) => [
    `### ${area}`,
    table(
      ['Id', 'What is checked', 'Level', 'Applies to', 'Fix'],
      checks.filter(({ id }) => id.startsWith(`${area}.`)).map(row),
    ),
  ]),
];

const current = readFileSync(PAGE, 'utf8');
const formatter = [here('node_modules/@biomejs/biome/bin/biome'), 'format', '--stdin-file-path=docs/checks.md'];
const input = `${current.split(MARK)[0]}${MARK}\n\n${blocks.join('\n\n')}\n`;
const page = execFileSync(process.execPath, formatter, { input, cwd: here(''), encoding: 'utf8' });
if (!process.argv.includes('--check')) writeFileSync(PAGE, page);
else if (page !== current) {
  console.error('docs/checks.md is out of date. Run: npm run build && npm run docs:conformance');
  process.exitCode = 1;
}
