import { expect, test } from 'vitest';
import { runSuite } from './suite.js';

const SCENARIOS = {
  '2025-11-25': [
    'initialize',
    'tools_call',
    'elicitation-sep1034-client-defaults',
    'sse-retry',
    'json-schema-2020-12-preservation',
  ],
  '2026-07-28': [
    'tools_call',
    'request-metadata',
    'sep-2322-client-request-state',
    'http-standard-headers',
    'http-custom-headers',
    'http-invalid-tool-headers',
    'json-schema-ref-no-deref',
    'json-schema-2020-12-preservation',
  ],
};

test.each(Object.entries(SCENARIOS).flatMap(([revision, names]) => names.map((name) => [revision, name])))(
  'the official %s scenario %s passes with no warning',
  async (revision, scenario) => {
    const command = 'node test/official/client.mjs';
    const { code, output, scenarios, problems } = await runSuite([
      'client',
      '--command',
      command,
      '--scenario',
      scenario,
      '--spec-version',
      revision,
    ]);
    expect(problems).toEqual([]);
    expect(
      scenarios.flatMap(({ checks }) => checks.map(({ status }) => status)),
      output,
    ).toContain('SUCCESS');
    expect(code, output).toBe(0);
  },
);
