import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { start } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';

// Highest first. The folders of one row may use each other, but for the four that give a report.
const LAYERS = [
  ['serve', 'probe', 'new', 'testing', 'doctor', 'conformance', 'pin', 'replay'],
  ['report'],
  ['targets'],
  ['modules'],
  ['server'],
  ['client'],
  ['sampling'],
  ['auth'],
  ['telemetry'],
  ['transport'],
  ['store'],
  ['protocol'],
  ['secrets'],
  ['common'],
];
const REPORTERS = { doctor: ['conformance', 'pin'], replay: ['conformance'], conformance: [], pin: [] };
const layerOf = (folder) => LAYERS.findIndex((layer) => layer.includes(folder));
const folders = readdirSync(repoPath('src'), { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => name);

test('every source folder has its place in the order', () => {
  expect(folders.filter((folder) => layerOf(folder) === -1)).toEqual([]);
});

test('the linter refuses every upward import and no downward one', async () => {
  const cases = folders.flatMap((from) => [
    ...folders
      .filter((to) => layerOf(to) !== layerOf(from))
      .map((to) => ({ from, specifier: `../../${to}/a.ts`, refused: layerOf(to) < layerOf(from) })),
    ...['../../../commands/main.ts', 'commander', '@modelcontextprotocol/sdk/types.js'].map((specifier) => ({
      from,
      specifier,
      refused: true,
    })),
  ]);
  for (const [from, allowed] of Object.entries(REPORTERS)) {
    for (const to of Object.keys(REPORTERS).filter((other) => other !== from))
      cases.push({ from, specifier: `../../${to}/a.ts`, refused: !allowed.includes(to) });
  }
  cases.push({ from: 'protocol', specifier: 'node:fs', refused: true });
  const fileOf = ({ from }, index) => `src/${from}/inner/case${index}.ts`;
  const cwd = project({
    'biome.json': readFileSync(repoPath('biome.json')),
    ...Object.fromEntries(cases.map((each, index) => [fileOf(each, index), `export * from '${each.specifier}';\n`])),
  });

  const biome = repoPath('node_modules/@biomejs/biome/bin/biome');
  const lint = start(
    process.execPath,
    [biome, 'lint', '--vcs-enabled=false', '--reporter=github', '--max-diagnostics=none', 'src'],
    { cwd },
  );
  expect(await lint.exited).toBe(1);
  const refused = [...lint.stdout.matchAll(/noRestrictedImports.*case(\d+)\.ts/g)].map(([, index]) => Number(index));
  expect(cases.filter((each, index) => each.refused !== refused.includes(index))).toEqual([]);
});
