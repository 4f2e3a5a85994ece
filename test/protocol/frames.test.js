import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  errorFrame,
  idAtEdges,
  LongFrame,
  notificationFrame,
  parseFrame,
  requestFrame,
  resultFrame,
  withMeta,
} from '../../src/protocol/jsonrpc.ts';
import { runs } from '../support/runs.js';

const ids = fc.oneof(fc.maxSafeInteger(), fc.string({ unit: 'binary' }));
const objects = fc
  .dictionary(fc.string(), fc.jsonValue({ stringUnit: 'binary' }))
  .map((value) => JSON.parse(JSON.stringify(value)));
const nested = (levels) => `${'['.repeat(levels)}${']'.repeat(levels)}`;

describe('a frame that we write', () => {
  test('reads back as the same message, from text and from bytes', () => {
    fc.assert(
      fc.property(ids, fc.string(), objects, fc.integer(), (id, method, params, code) => {
        const error = { code, message: method, data: params };
        const json = JSON.stringify(params);
        for (const [frame, message] of [
          [requestFrame(id, method, params), { kind: 'request', id, method, params }],
          [notificationFrame(method, params), { kind: 'notification', method, params }],
          [errorFrame(id, error), { kind: 'error', id, error }],
          [resultFrame(id, json), { kind: 'result', id, result: params }],
          [String(new LongFrame(id, [json.slice(0, -1), '}'])), { kind: 'result', id, result: params }],
        ]) {
          for (const form of [frame, Buffer.from(frame)])
            expect({ ...parseFrame(form), frame: undefined }).toEqual(message);
        }
      }),
    );
  });

  test('has no half of a character in it, and is otherwise unchanged', () => {
    const texts = fc.string({ unit: fc.constantFrom('\ud83e', '\udd8a', '\\', 'ud83e', 'a') });
    fc.assert(
      fc.property(texts, (text) => parseFrame(notificationFrame('a', { text })).params.text === text.toWellFormed()),
    );
  });

  test('has nothing in it on which a line reader breaks', () => {
    const text = 'a\nb\rc\u2028d\u2029';
    expect(requestFrame(text, text, { text }) + resultFrame(text, '{}')).not.toMatch(/[\n\r\u2028\u2029]/);
  });
});

describe('parseFrame', () => {
  test('never throws', () => {
    const member = fc.oneof(fc.constantFrom('2.0', 'ping', 1, {}), fc.jsonValue());
    const nearMiss = fc.dictionary(fc.constantFrom('jsonrpc', 'id', 'method', 'params', 'result', 'error'), member);
    const frames = fc.oneof(fc.uint8Array(), fc.json(), nearMiss.map(JSON.stringify));
    fc.assert(
      fc.property(frames, (frame) => {
        for (const { kind } of [parseFrame(frame)].flat()) {
          expect(['request', 'notification', 'result', 'error', 'malformed']).toContain(kind);
        }
      }),
      runs(1000),
    );
  });

  test.each([
    ['{"jsonrpc":"2.0","id":1,', 'parse', undefined],
    [Buffer.from('{"jsonrpc":"2.0","id":1,"method":"\xff"}', 'latin1'), 'parse', undefined],
    ['42', 'invalidRequest', undefined],
    ['[]', 'invalidRequest', undefined],
    ['{"id":1,"method":"ping"}', 'invalidRequest', 1],
    ['{"jsonrpc":"2.0","id":"a"}', 'invalidRequest', 'a'],
    ['{"jsonrpc":"2.0","id":0,"method":7}', 'invalidRequest', 0],
    ['{"jsonrpc":"2.0","id":1,"method":"ping","params":[]}', 'invalidRequest', 1],
    ['{"jsonrpc":"2.0","id":null,"method":"ping"}', 'invalidRequest', undefined],
    ['{"jsonrpc":"2.0","id":1.5,"method":"ping"}', 'invalidRequest', undefined],
    ['{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}', 'invalidRequest', undefined],
  ])('refuses %s', (frame, reason, id) => {
    expect(parseFrame(frame)).toMatchObject({ kind: 'malformed', fault: { reason }, id, expectsAnswer: true });
  });

  test.each([
    ['a notification with bad params', '{"jsonrpc":"2.0","method":"a","params":1}'],
    ['a notification that is too deep', `{"jsonrpc":"2.0","method":"a","params":{"a":${nested(300)}}}`],
    ['a result that is no object', '{"jsonrpc":"2.0","id":1,"result":1}'],
    ['a result that is too deep', `{"jsonrpc":"2.0","id":1,"result":{"a":${nested(300)}}}`],
    ['a result without its jsonrpc member', '{"id":1,"result":{}}'],
    ['an error without a code', '{"jsonrpc":"2.0","id":1,"error":{"message":"no"}}'],
  ])('does not want %s answered', (_, frame) => {
    expect(parseFrame(frame)).toMatchObject({ kind: 'malformed', expectsAnswer: false });
  });

  test('takes what other implementations send: a byte order mark, a null id, a null unused member', () => {
    expect(parseFrame(Buffer.from('\ufeff{"jsonrpc":"2.0","id":0,"method":"ping"}\r'))).toMatchObject({ id: 0 });
    expect(parseFrame('{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":""}}')).toMatchObject({ kind: 'error' });
    expect(parseFrame('{"jsonrpc":"2.0","id":1,"result":{},"error":null}')).toMatchObject({ kind: 'result' });
  });

  test('does not quote the input in a parse error', () => {
    expect(parseFrame('{"password": hunter2}').fault.message).not.toContain('hunter2');
  });

  test('takes 256 levels and names that limit past it', () => {
    const request = (levels) =>
      parseFrame(`{"jsonrpc":"2.0","id":1,"method":"a","params":{"a":${nested(levels - 2)}}}`);
    expect(request(256).kind).toBe('request');
    for (const levels of [257, 200_000]) {
      expect(request(levels)).toMatchObject({ id: 1, fault: { message: expect.stringContaining('256 levels') } });
    }
  });

  test('judges each member of a batch alone, up to 1000 of them', () => {
    const ping = '{"jsonrpc":"2.0","id":1,"method":"ping"}';
    expect(parseFrame(`[${ping},1,[]]`).map(({ kind }) => kind)).toEqual(['request', 'malformed', 'malformed']);
    expect(parseFrame(`[${Array(1000).fill(ping)}]`)).toHaveLength(1000);
    expect(parseFrame(`[${Array(1001).fill(ping)}]`).fault.reason).toBe('tooLarge');
  });
});

describe('idAtEdges', () => {
  const idOf = (message) => {
    const bytes = Buffer.from(JSON.stringify(message));
    return idAtEdges(bytes.subarray(0, 512), bytes.subarray(-512));
  };
  const params = { id: 'first', text: 'x'.repeat(2000), inner: { id: 'last' } };

  test('finds the id before or after the params', () => {
    fc.assert(
      fc.property(fc.oneof(fc.maxSafeInteger(), fc.uuid()), (id) => {
        expect(idOf({ jsonrpc: '2.0', id, method: 'a', params })).toBe(id);
        expect(idOf({ method: 'a', params, id, jsonrpc: '2.0' })).toBe(id);
      }),
    );
  });

  test('never takes an id from inside the params', () => {
    expect(idOf({ jsonrpc: '2.0', method: 'a', params })).toBeUndefined();
    expect(idOf({ method: 'a', params: { text: params.text, id: 5 } })).toBeUndefined();
  });
});

test('meta is added to a notification with or without params', () => {
  const params = fc.option(fc.record({ uri: fc.string() }), { nil: undefined });
  fc.assert(
    fc.property(params, fc.record({ id: fc.string() }), (given, _meta) => {
      const frame = withMeta(notificationFrame('notifications/x', given), JSON.stringify(_meta));
      expect(parseFrame(frame)).toEqual({
        kind: 'notification',
        method: 'notifications/x',
        params: { ...given, _meta },
      });
    }),
  );
});
