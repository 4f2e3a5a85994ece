import { beforeAll, describe, expect, test } from 'vitest';
import { initialize } from '../../src/client/connection/handshake.ts';
import { clientOf, EVERYTHING, LEGACY_SERVER, listening, MODERN_SERVER, mockHttp, mockStdio, SDK2 } from './servers.js';

const eraOf = (target, options) =>
  clientOf(target, options).then(
    async (client) => {
      await client.list('tools');
      await client.close();
      return client.era;
    },
    (error) => error.code,
  );

describe('the compatibility matrix', () => {
  const servers = {
    stdio: { modern: [SDK2, 'stdio', 'modern-only'], dual: [SDK2, 'stdio'], legacy: [EVERYTHING, 'stdio'] },
  };
  beforeAll(async () => {
    const commands = [
      [SDK2, 'http', 'modern-only'],
      [SDK2, 'http'],
      [EVERYTHING, 'streamableHttp'],
    ];
    const [modern, dual, legacy] = await Promise.all(commands.map((args) => listening(args)));
    servers.http = { modern, dual, legacy };
  });

  test.each([
    ['modern', 'modern', 'modern'],
    ['modern', 'dual', 'modern'],
    ['modern', 'legacy', 'era.mismatch'],
    ['auto', 'modern', 'modern'],
    ['auto', 'dual', 'modern'],
    ['auto', 'legacy', 'legacy'],
    ['legacy', 'modern', 'era.mismatch'],
    ['legacy', 'dual', 'legacy'],
    ['legacy', 'legacy', 'legacy'],
    ['prefer-legacy', 'modern', 'modern'],
    ['prefer-legacy', 'dual', 'legacy'],
    ['prefer-legacy', 'legacy', 'legacy'],
  ])('%s with a %s server gives %s', async (era, kind, outcome) => {
    const found = await Promise.all([eraOf(servers.stdio[kind], { era }), eraOf(servers.http[kind], { era })]);
    expect(found).toEqual([outcome, outcome]);
  });
});

describe.concurrent('on stdio', () => {
  const startsIn = (ms) => `await new Promise((resolve) => setTimeout(resolve, ${ms}));`;

  test.each([
    ['exits', 'process.exit(1)'],
    ['stays silent', 'undefined'],
    ['answers {}', '({})'],
    ['gives an odd error', `send({ id, error: { code: -32000, message: 'Not initialized' } })`],
    ['stops answering anything', '{ on.initialize = () => {}; }'],
  ])('a server that %s on server/discover connects', async (_how, reaction) => {
    const server = mockStdio(`on['server/discover'] = ({ id }) => ${reaction};`);
    expect(await eraOf(server, { timeoutMs: 10_000 })).toBe('legacy');
  });

  test('a slow start does not hide a modern server', async () => {
    expect(await eraOf(mockStdio(startsIn(2_200), { ...MODERN_SERVER, ...LEGACY_SERVER }))).toBe('modern');
  });

  test.each(['auto', 'prefer-legacy'])('%s lets a start take most of the timeout', async (era) => {
    // Counted from a fixed moment, so that a loaded machine does not add to it.
    const server = mockStdio(startsIn('6_000 - performance.now()'));
    expect(await eraOf(server, { era, timeoutMs: 9_000 })).toBe('legacy');
  });

  test('a handshake may have a short and fractional time left', async () => {
    const channel = {
      request: async () => ({ protocolVersion: '2025-11-25' }),
      sendOneWay: async () => undefined,
      graceMs: 1_000,
    };
    expect(await initialize(channel, { capabilities: {} }, { timeoutMs: 1_234.5 })).toMatchObject({
      revision: '2025-11-25',
    });
  });

  test('a server that never answers times out with its stderr', async () => {
    const server = mockStdio(`console.error('waiting for the database'); ${startsIn(60_000)}`);
    await expect(clientOf(server, { timeoutMs: 3_000 })).rejects.toMatchObject({
      code: 'server.timed-out',
      details: { stderr: 'waiting for the database' },
    });
  });
});

describe('on HTTP', () => {
  test.each([
    [401, 'auth.required'],
    [403, 'http.status'],
    [429, 'http.status'],
    [500, 'http.status'],
    [503, 'http.status'],
  ])('status %i is no evidence of an era', async (status, code) => {
    const refuse = (exchange) => exchange.status(status);
    const server = await mockHttp({ 'server/discover': refuse, initialize: refuse });
    expect([await eraOf(server.url), await eraOf(server.url, { era: 'prefer-legacy' })]).toEqual([code, code]);
    expect(server.seen().map(({ method }) => method)).toEqual(['server/discover', 'initialize']);
  });

  test.each([
    ['answers {}', {}],
    ['gives a bare 404', (exchange) => exchange.status(404)],
    ['drops the connection', (exchange) => exchange.cut()],
    ['stays silent', () => {}],
  ])('a server that %s on server/discover connects', async (_how, reaction) => {
    const server = await mockHttp({ ...LEGACY_SERVER, 'server/discover': reaction });
    expect(await eraOf(server.url, { timeoutMs: 4_000 })).toBe('legacy');
  });

  const offering = (supported, times) =>
    mockHttp({
      ...LEGACY_SERVER,
      'server/discover': (exchange, earlier) =>
        earlier < times ? exchange.refuse(400, -32022, 'Unsupported', { supported }) : MODERN_SERVER['server/discover'],
    });

  test.each([
    [['2026-07-28'], 1, 'modern', 2],
    [['2026-07-28'], 9, 'era.version-mismatch', 2],
    [['2025-11-25'], 9, 'legacy', 1],
    [['2099-01-01'], 9, 'era.version-mismatch', 1],
  ])('-32022 offering %j %i times gives %s', async (supported, times, outcome, probes) => {
    const server = await offering(supported, times);
    expect(await eraOf(server.url)).toBe(outcome);
    expect(server.seen('server/discover')).toHaveLength(probes);
  });

  test('the era does not change within a connection', async () => {
    const server = await mockHttp({ ...MODERN_SERVER, ...LEGACY_SERVER, 'tools/list': undefined });
    expect(await eraOf(server.url).catch((error) => error.code)).toBe('server.refused');
    expect(server.seen('initialize')).toEqual([]);
  });
});
