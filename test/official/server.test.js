import { expect, test } from 'vitest';
import { serveHttp } from '../support/cli.js';
import { runSuite, serverArguments, warmUp } from './suite.js';

test.concurrent.each([
  ['2025-11-25', 33],
  ['2026-07-28', 50],
])(
  'the official suite passes all of its %s scenarios, with no warning',
  { timeout: 180_000 },
  async (revision, count) => {
    const server = await serveHttp(...serverArguments());
    await warmUp(server.url);
    const { code, output, scenarios, problems } = await runSuite([
      'server',
      '--url',
      server.url,
      '--requirements',
      revision,
    ]);
    expect(problems).toEqual([]);
    expect(scenarios, output).toHaveLength(count);
    expect(code, output).toBe(0);
  },
);
