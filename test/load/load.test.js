import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { EVERYTHING, JOBS, LEGACY_SERVER, MODERN_SERVER, mockHttp, mockStdio, probe, text } from '../client/servers.js';
import { startCli } from '../support/cli.js';

const load = (target, ...flags) => probe(target, ['--call', 'work', '--load', '300ms', ...flags]);
const serving = (work) => mockHttp({ ...MODERN_SERVER, 'tools/call': work });
const sum = (items) => items.reduce((total, { count }) => total + count, 0);

describe.concurrent('probe --load', () => {
  test('counts each call that the server saw, and keeps to the concurrency', async () => {
    let running = 0;
    let most = 0;
    const server = await serving(async () => {
      most = Math.max(most, ++running);
      await vi.waitUntil(() => most >= 3, { interval: 5, timeout: 20_000 });
      await sleep(21);
      running--;
      return text('done');
    });
    const { code, json } = await load(server.url, '--concurrency', '3', '--json');
    const calls = server.seen('tools/call').length;
    expect([code, most, sum(json.histogram)]).toEqual([0, 3, calls]);
    expect(json).toMatchObject({ ok: true, tool: 'work', rate: null, calls, succeeded: calls, failed: 0, errors: [] });
    expect(json.throughput / ((calls * 1000) / json.elapsedMs)).toBeCloseTo(1, 1);
    expect(json.latencyMs.min).toBeGreaterThan(15);
  });

  test('at a rate, calls do not wait for answers', async () => {
    const server = await serving(async () => {
      await vi.waitUntil(() => server.seen('tools/call').length === 30, { timeout: 20_000 });
      return text('done');
    });
    const { json } = await load(server.url, '--rate', '100/s', '--json');
    expect(json).toMatchObject({ ok: true, rate: 100, calls: 30 });
  });

  test('at a rate, time in the queue is latency', async () => {
    // One stall holds up every later call, although each of those is answered at once.
    const server = await serving((_exchange, earlier) => sleep(earlier === 0 ? 600 : 0, text('done')));
    const { json } = await load(server.url, '--rate', '20', '--concurrency', '1', '--json');
    expect(json.calls).toBe(6);
    expect(json.latencyMs.min).toBeGreaterThan(300);
  });

  test('calls that never left the queue are failures', async () => {
    const server = await serving(() => sleep(1400, text('done')));
    const { code, json } = await load(server.url, '--rate', '100', '--concurrency', '1', '--json');
    expect([code, json.calls, json.errors]).toMatchObject([1, 30, [{ code: 'load.not-sent', count: 29 }]]);
  });

  test('failures are grouped by kind, and fail the load unless a threshold allows them', async () => {
    const server = await serving((exchange, earlier) => {
      if (earlier % 5 === 0) return { ...text(`Order ${earlier} broke \x1b[2J`), isError: true };
      if (earlier % 5 === 1) return exchange.status(503);
      return earlier % 5 === 2 ? exchange.status(429) : text('done');
    });
    const strict = await load(server.url, '--rate', '100');
    expect(strict.code).toBe(1);
    expect(strict.stdout).toMatch(/30, of which 18 failed \(60%\).*p99\.9.*≤ .* █.*FAIL {2}errors<=0/s);
    expect(strict.stdout).toMatch(/ 6 {2}tool.error Order 0 broke \\u001b\[2J/);
    expect(strict.stdout.match(/ 6 {2}http.status/g)).toHaveLength(2);
    const bounds = ['errors<=60%', 'errors<19', 'p50<60s', 'throughput>0'].flatMap((bound) => ['--threshold', bound]);
    const lenient = await load(server.url, '--rate', '100', '--json', ...bounds);
    expect([lenient.code, lenient.json.thresholds[0]]).toEqual([
      0,
      { threshold: 'errors<=60%', actual: 60, unit: '%', ok: true },
    ]);
  });

  test('a missed threshold exits 1', async () => {
    const server = await serving(() => sleep(21, text('done')));
    const { code, json } = await load(server.url, '--json', '--threshold', 'p50 < 10ms', '--threshold', 'max<60s');
    expect([code, json.ok, json.thresholds.map(({ ok }) => ok)]).toEqual([1, false, [false, true, true]]);
  });

  test('a result that breaks its schema is a failure', async () => {
    const outputSchema = { type: 'object', required: ['total'] };
    const tools = [{ name: 'work', inputSchema: { type: 'object' }, outputSchema }];
    const server = await mockHttp({ ...MODERN_SERVER, 'tools/list': { tools } });
    const { json } = await load(server.url, '--rate', '10', '--json');
    expect(json.errors).toMatchObject([{ code: 'tool.bad-output', count: 3 }]);
  });

  test('a server that dies ends the load, and the error keeps the figures', async () => {
    const source = `let calls = 0; on['tools/call'] = () => (++calls > 5 ? process.exit(7) : results['tools/call']);`;
    const flags = ['--load', '1h', '--concurrency', '1', '--json'];
    const { code, json } = await load(mockStdio(source, LEGACY_SERVER), ...flags);
    expect([code, json.error]).toMatchObject([4, { code: 'server.exited', details: { load: { succeeded: 5 } } }]);
  });

  test('Ctrl-C gives the figures so far, and never a pass', async () => {
    const server = await serving((_exchange, earlier) => (earlier < 4 ? text('done') : undefined));
    const flags = ['--call', 'work', '--load', '1h', '--concurrency', '1', '--json'];
    const running = startCli(['probe', server.url, ...flags]);
    await vi.waitUntil(() => server.seen('tools/call').length === 5, { timeout: 30_000 });
    expect(await running.stop('SIGINT')).toBe(130);
    expect(JSON.parse(running.stdout)).toMatchObject({ ok: false, interrupted: true, calls: 4, failed: 0 });
  });

  test('loads the official reference server', async () => {
    const flags = ['--call', 'get-sum', '--arg', 'a=1', '--arg', 'b=2', '--load', '200ms', '--json'];
    expect((await probe([EVERYTHING, 'stdio'], flags)).json).toMatchObject({ ok: true, failed: 0 });
  });

  test('questions are answered from flags, and one with no answer ends the load', async () => {
    const flags = ['--call', 'ship', '--load', '200ms', '--json'];
    expect((await probe(JOBS, [...flags, '--answer', 'confirm=no'])).json).toMatchObject({ ok: true });
    expect((await probe(JOBS, flags)).json.error.code).toBe('question.unanswered');
  });

  test.each([
    [['--threshold', 'throughput'], 'in quotes'],
    [['--threshold', 'p99>1s'], 'not understood'],
    [['--threshold', 'p99<200'], 'not understood'],
    [['--rate', '0'], 'calls a second'],
    [['--concurrency', '10001'], 'limit of 10000'],
    [['--idempotency-key', 'k'], 'cannot be used with'],
  ])('%j is refused before anything is sent', async (flags, words) => {
    const server = await serving(text('done'));
    expect(await load(server.url, ...flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
    expect(server.seen()).toEqual([]);
  });
});
