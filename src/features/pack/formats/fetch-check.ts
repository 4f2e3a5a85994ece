// Serves a fetch bundle on loopback, for the check. As on workerd, it may not evaluate text as code.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { usageError } from '../../../common/errors.ts';
import { settlesWithin } from '../../../common/eventually.ts';
import { limits } from '../../../common/limits.ts';
import { isServeSetting, type Variables } from '../../../modules/settings/process-env.ts';
import { MCP_PATH } from '../../../transport/http-adapter.ts';
import type { Started } from '../format.ts';

const hostOf = (file: string): string => `
  import { createServer } from 'node:http';
  import { buffer } from 'node:stream/consumers';
  import worker from ${JSON.stringify(pathToFileURL(file).href)};
  process.on('disconnect', () => process.exit());
  if (!(await worker.fetch(new Request('http://localhost/health'))).ok) process.exit(1);
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const body = method === 'POST' ? await buffer(request) : null;
    const answer = await worker.fetch(new Request('http://localhost' + url, { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  }).listen(0, '127.0.0.1', () => process.send(server.address().port));`;

export async function startFetchBundle(file: string, given: Variables): Promise<Started> {
  const host = join(dirname(file), 'check.mjs');
  writeFileSync(host, hostOf(file));
  // The source was listed on stdio, where no caller is checked.
  const forModules = Object.entries({ ...process.env, ...given }).filter(([name]) => !isServeSetting(name));
  const child = fork(host, {
    cwd: dirname(file),
    env: { ...Object.fromEntries(forModules), MCPRIG_NO_AUTH: 'true', MCPRIG_LOG_FORMAT: 'text' },
    execArgv: ['--disallow-code-generation-from-strings'],
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  const log = child.stderr ? text(child.stderr) : '';
  const exited = once(child, 'exit');
  const stop = async (): Promise<void> => {
    child.kill('SIGKILL');
    await exited;
  };
  const listening = Promise.race([once(child, 'message'), exited.then(() => [])]);
  const [port] = (await settlesWithin(limits.callMs, listening)) ? await listening : [];
  if (port) return { target: { url: `http://127.0.0.1:${port}${MCP_PATH}`, direct: true }, stop };
  await stop();
  throw usageError(
    'pack.not-started',
    `The source starts, but its packed form does not.\n${(await log).trim() || 'It did not start in time.'}`,
    'A server that is packed for fetch has no store, no files and no eval. If yours needs them, use --format node.',
  );
}
