// The first mistakes that people make.
import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';

test.each([
  ['proxy node server.js', 'as in: mcprig proxy -- node server.js'],
  ['proxy npx -y some-package', 'goes after --, as in: mcprig proxy -- node server.js'],
  ['probe npx -y some-package', 'goes after --, as in: mcprig probe -- node server.js'],
  ['conformance absent', 'as in: mcprig conformance -- node server.js'],
  ['pin absent', 'as in: mcprig pin -- node server.js'],
  ['proxy --port=3000', '--http PORT'],
  ['proxy --nothing-like-it', 'mcprig proxy --help'],
  ['logout a b', 'mcprig logout --help'],
])('%s advises %s', async (words, advice) => {
  const { code, stderr } = await cli(words.split(' '));
  expect([code, stderr.replace(/\s+/g, ' ')]).toEqual([2, expect.stringContaining(advice)]);
});

test.each(['nodee', './absent/server'])(
  'the command %s, which does not exist, fails before the proxy listens',
  async (command) => {
    const { code, stderr } = await cli(['proxy', '--http', '0', '--', command]);
    expect([code, stderr]).toEqual([4, expect.stringContaining('was not found')]);
    expect(stderr).not.toContain('Proxying');
  },
);
