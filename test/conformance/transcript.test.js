import { expect, test } from 'vitest';
import { judgeTranscripts } from '../../src/conformance/passive/judge.ts';
import { initializeRequest, legacyRequest, modernRequest } from '../support/wire.js';

const sent = (message) => ({ kind: 'sent', frame: JSON.stringify(message) });
const received = (message) => ({ kind: 'received', frame: JSON.stringify({ jsonrpc: '2.0', ...message }) });

function* handshake() {
  const request = initializeRequest('2025-11-25');
  yield sent(request);
  const serverInfo = { name: 'test', version: '1' };
  yield received({ id: request.id, result: { protocolVersion: '2025-11-25', capabilities: {}, serverInfo } });
}

async function findings(events) {
  const results = await judgeTranscripts([{ transport: 'stdio', events }]);
  expect(results.some(({ status }) => status === 'pass')).toBe(true);
  return results.filter(({ status }) => status === 'fail' || status === 'warn');
}

test("a legacy server's refusal of a modern probe is no finding", async () => {
  const probe = modernRequest('server/discover');
  const refusal = received({ id: probe.id, error: { code: -32002, message: 'Not initialized' } });
  expect(await findings([sent(probe), refusal, ...handshake()])).toEqual([]);
});

test('one cause in 100,000 exchanges is one finding', async () => {
  function* events() {
    yield* handshake();
    for (let count = 0; count < 100_000; count++) {
      const request = legacyRequest('ping');
      yield sent(request);
      yield received({ id: String(request.id), result: {} });
    }
  }
  expect(await findings(events())).toMatchObject([
    { id: 'jsonrpc.response-id', revision: '2025-11-25', message: expect.stringContaining('100000 frames') },
  ]);
});
