import { execFileSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { BIN, cli } from '../support/cli.js';
import { findProgram } from '../support/programs.js';
import { project } from '../support/project.js';

test.concurrent.each([
  [['se'], ['serve']],
  [
    ['serve', '--allow'],
    ['--allow-webhook', '--allow-host', '--allow-origin'],
  ],
  [['probe', 'x', '--era', 'p'], ['prefer-legacy']],
  [
    ['completion', ''],
    ['bash', 'zsh', 'fish'],
  ],
  [['probe', '--cwd', ''], []],
  [['probe', '--', 'node', '--'], []],
])('%j completes to %j', async (words, expected) => {
  const { stdout } = await cli(['completion', '--', ...words]);
  expect(stdout.split('\n').slice(0, -1)).toEqual(expected);
});

// Each asks its shell to complete `mcprig serve --era `.
const SHELLS = {
  bash: 'source <(mcprig completion bash); COMP_WORDS=(mcprig serve --era ""); COMP_CWORD=3; _mcprig; echo $'.concat(
    '{COMPREPLY[@]}',
  ),
  zsh: 'compdef() {}; compadd() { print -l $found }; source <(mcprig completion zsh); words=(mcprig serve --era ""); CURRENT=4; _mcprig',
  fish: 'mcprig completion fish | source; complete -C "mcprig serve --era "',
};

for (const [name, script] of Object.entries(SHELLS)) {
  const shell = findProgram(name);
  test.skipIf(!shell)(`${name} completes a flag's values`, () => {
    const folder = project({ mcprig: `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"\n` });
    chmodSync(join(folder, 'mcprig'), 0o755);
    const output = execFileSync(shell, ['-c', script], {
      encoding: 'utf8',
      env: { ...process.env, PATH: folder + delimiter + process.env.PATH },
    });
    expect(output.trim().split(/\s+/).sort()).toEqual(['legacy', 'modern']);
  });
}
