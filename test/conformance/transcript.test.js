import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runs } from '../support/runs.js';
import { initializeRequest, legacyRequest, modernRequest } from '../support/wire.js';
import { INVALID_TRANSCRIPTS } from './invalid-transcripts.js';
import { checkTranscript, findingsOf } from './support.js';

const sent = (message) => ({ kind: 'sent', frame: JSON.stringify(message) });
const received = (message) => ({ kind: 'received', frame: JSON.stringify({ jsonrpc: '2.0', ...message }) });

function* handshake() {
  const request = initializeRequest('2025-11-25');
  yield sent(request);
  const serverInfo = { name: 'test', version: '1' };
  yield received({ id: request.id, result: { protocolVersion: '2025-11-25', capabilities: {}, serverInfo } });
}

function findings(events) {
  const results = checkTranscript({ transport: 'stdio', events });
  expect(results.some(({ status }) => status === 'pass')).toBe(true);
  return findingsOf(results);
}

test("a legacy server's refusal of a modern probe is no finding", () => {
  const probe = modernRequest('server/discover');
  const refusal = received({ id: probe.id, error: { code: -32002, message: 'Not initialized' } });
  expect(findings([sent(probe), refusal, ...handshake()])).toEqual([]);
});

test('one cause in more exchanges than are remembered is one finding', () => {
  function* events() {
    yield* handshake();
    for (let count = 0; count < 25_000; count++) {
      const request = legacyRequest('ping');
      yield sent(request);
      yield received({ id: String(request.id), result: {} });
    }
  }
  expect(findings(events())).toMatchObject([
    { id: 'jsonrpc.response-id', revision: '2025-11-25', message: expect.stringContaining('25000 frames') },
  ]);
});

const HOLE = 'the place of the damage';
const AWKWARD = ['{"toString":1}', '[{"toString":1}]', `${'['.repeat(20_000)}${']'.repeat(20_000)}`, 'null', '[null]'];

/** The frame with each of its values in turn left open. */
function holesIn(frame) {
  const holes = [];
  for (let chosen = 0; ; chosen++) {
    let count = 0;
    const text = JSON.stringify(JSON.parse(frame), (_key, value) => (count++ === chosen ? HOLE : value));
    if (!text.includes(HOLE)) return holes;
    holes.push(text);
  }
}

test('any value anywhere in a frame is checked without a crash', () => {
  const transcripts = Object.values(INVALID_TRANSCRIPTS).flat();
  const values = fc.oneof(fc.constantFrom(...AWKWARD), fc.json({ maxDepth: 2 }));
  fc.assert(
    fc.property(
      fc.constantFrom(...transcripts),
      fc.nat(2),
      fc.nat(),
      values,
      ({ transport, events }, back, place, value) => {
        const victim = events.filter(({ frame }) => frame).at(-1 - back) ?? events.find(({ frame }) => frame);
        const holes = holesIn(victim.frame);
        const frame = holes[place % holes.length].replace(`"${HOLE}"`, () => value);
        const damaged = events.map((event) => (event === victim ? { ...event, frame } : event));
        for (const { message } of findingsOf(checkTranscript({ transport, events: damaged })))
          expect(message).toMatch(/\w/);
      },
    ),
    runs(500),
  );
});
