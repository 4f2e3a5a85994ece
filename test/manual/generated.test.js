// These pages are written from the code. After a change, run `npx vitest run test/manual -u`.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { formatBytes, limits } from '../../src/common/limits.ts';
import { EXTENSIONS, registry } from '../../src/protocol/methods.ts';
import { hasTrait, REVISIONS, within } from '../../src/protocol/revisions.ts';
import { TASKS } from '../../src/protocol/tasks.ts';
import { repoPath } from '../support/project.js';
import { commandHelp } from './help.js';

const row = (cells) => `| ${cells.join(' | ')} |`;
const table = (header, rows) => [header, header.map(() => '---'), ...rows].map(row).join('\n');
const page = (name, ...parts) => expect(`${parts.join('\n\n')}\n`).toMatchFileSnapshot(repoPath(`docs/${name}.md`));

function formatLimit(name, value) {
  if (/Bytes$/.test(name)) return formatBytes(value);
  if (!/Ms$/.test(name)) return value.toLocaleString('en-US');
  const [ms, unit] = [
    [3_600_000, 'h'],
    [60_000, 'min'],
    [1_000, 's'],
    [1, 'ms'],
  ].find(([size]) => value % size === 0);
  return `${value / ms} ${unit}`;
}

test('the page on limits has every limit', async () => {
  const groups = readFileSync(repoPath('src/common/limits.ts'), 'utf8')
    .split(/^ {2}\/\/ /m)
    .slice(1);
  const described = groups.map((group) => [...group.matchAll(/\/\*\* (.+) \*\/\n\s+(\w+):/g)]);
  expect(described.flat().map(([, , name]) => name)).toEqual(Object.keys(limits));
  const sections = groups.flatMap((group, index) => [
    `## ${group.split('\n', 1)[0]}`,
    table(
      ['Limit', 'What'],
      described[index].map(([, text, name]) => [formatLimit(name, limits[name]), text]),
    ),
  ]);
  await page('limits', '# Limits', 'Input past a limit gets a quick refusal that names the limit.', ...sections);
});

test('the page on compatibility has every method of every revision', async () => {
  const marks = (exists) => REVISIONS.map((revision) => (exists(revision) ? '✓' : ''));
  const names = [...new Set(registry.all.map(({ name }) => name))].sort();
  const exists = (name) => (revision) => registry.all.some((each) => each.name === name && within(revision, each));
  const traits = {
    Batches: 'batches',
    'Structured output': 'structuredOutput',
    'Bad arguments as a tool error': 'argumentErrorsInResult',
    'Input requests as `input_required` results': 'inputRounds',
    'Mirrored HTTP headers': 'mirroredHeaders',
    'Closing the response cancels': 'disconnectCancels',
  };
  await page(
    'compatibility',
    '# Compatibility',
    'mcprig speaks each of these revisions as a server and as a client. 2026-07-28 is the *modern* era, and the rest are\n*legacy*. [Serve](serve.md#what-a-revision-gets) says what an older client gets in place of a newer feature.',
    table(
      ['Transport', 'Server', 'Client'],
      [
        ['stdio', '✓', '✓'],
        ['Streamable HTTP', '✓', '✓'],
        ['HTTP+SSE', '', '✓'],
      ],
    ),
    '## Systems',
    'The tests have been run on Linux, with Node 20 and 24. The GitHub workflow also names macOS and Windows, but nothing has\nbeen run on either yet.',
    '## Extensions',
    table(
      ['Extension', 'Id', 'Stage', 'Date', 'Declared in `initialize`'],
      EXTENSIONS.map(({ id, about, inHandshake }) => [
        about.title,
        `\`${id}\``,
        about.stage,
        about.date,
        inHandshake ? `By the ${inHandshake}` : '',
      ]),
    ),
    '## Behaviour',
    table(
      ['', ...REVISIONS],
      Object.entries(traits).map(([label, trait]) => [label, ...marks((revision) => hasTrait(revision, trait))]),
    ),
    '## Methods',
    `In 2026-07-28 the task methods belong to the extension \`${TASKS.id}\`, and elicitation, sampling and\nroots travel inside \`input_required\` results.`,
    table(
      ['', ...REVISIONS],
      names.map((name) => [`\`${name}\``, ...marks(exists(name))]),
    ),
  );
});

test('the page on commands has the help of every command', async () => {
  const sections = [...(await commandHelp())].flatMap(([name, help]) => [
    `## ${name}`,
    `\`\`\`\n${help.trim()}\n\`\`\``,
  ]);
  await page(
    'commands',
    '# Commands',
    'This is what `--help` prints. A *target* is a URL, a module file or folder, a server in a host config, or a command after\n`--`. [Errors](errors.md) has the exit codes. `MCPRIG_HOME` moves the cache, the default store and the credentials.',
    'For shell completion, add one line to your start-up file:',
    '```sh\nsource <(mcprig completion bash)\nsource <(mcprig completion zsh)\nmcprig completion fish | source\n```',
    ...sections,
  );
});
