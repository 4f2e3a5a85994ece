// The official suite is the host here, and reaches the server through `mcprig proxy`.
import { test } from 'vitest';
import { BIN, serveHttp, startCli } from '../support/cli.js';
import { runSuite, serverArguments, warmUp } from './suite.js';

const LEGACY = '2025-11-25';
const MODERN = '2026-07-28';

async function proxyTo(era, transport) {
  const [folder, flags] = serverArguments();
  const target =
    transport === 'HTTP'
      ? [(await serveHttp(folder, [...flags, '--era', era])).url]
      : ['--', process.execPath, BIN, 'serve', folder, ...flags, '--era', era];
  const [, url] = await startCli(['proxy', '--http', '0', ...target]).logged(/ at (http:\S+)/);
  return url;
}

/** What a legacy server cannot express. */
const NOT_IN_LEGACY = [
  // It has no error for a capability that the client lacks.
  'sep-2575-missing-capability-http-400',
  'sep-2575-server-rejects-undeclared-capability',
  // It takes no input responses before it has asked.
  'sep-2322-ignore-unexpected-params',
  // The client decides that a call is a task, so the task exists before the first input request.
  'sep-2663-mrtr-synchronous-before-task-creation',
];

test.concurrent.for([
  [LEGACY, 'legacy', 'HTTP', 33, []],
  [LEGACY, 'modern', 'HTTP', 33, []],
  [MODERN, 'legacy', 'HTTP', 50, NOT_IN_LEGACY],
  [MODERN, 'modern', 'stdio', 50, []],
])(
  'the %s scenarios pass through the proxy to a %s server on %s',
  async ([revision, era, transport, count, inexpressible], { expect }) => {
    const url = await proxyTo(era, transport);
    if (revision === MODERN) await warmUp(url);
    const { output, scenarios, problems } = await runSuite(['server', '--url', url, '--requirements', revision]);
    const failed = problems.map((problem) => problem.split(' ')[1]);
    expect(failed.toSorted(), problems.join('\n')).toEqual(inexpressible.toSorted());
    expect(scenarios, output).toHaveLength(count);
  },
);
