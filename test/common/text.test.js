import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../src/common/duration.ts';
import { messageOf } from '../../src/common/errors.ts';
import { isLoopback, mediaTypeOf } from '../../src/common/network.ts';
import { nearest } from '../../src/common/suggest.ts';
import { clip, oneLine, printable } from '../../src/common/text.ts';

describe('durations', () => {
  test.each([
    ['500ms', 500],
    ['1.5s', 1_500],
    [' 5m ', 300_000],
    ['2min', 120_000],
    ['2h', 7_200_000],
    ['24d', 2_073_600_000],
  ])('%j is %i ms', (text, ms) => expect(parseDuration(text)).toBe(ms));

  test.each(['', '30', 's', '0s', '0.1ms', '-1s', '1e3s', '1m30s', '5M', '25d'])('%j is not one', (text) => {
    expect(parseDuration(text)).toBeUndefined();
  });

  test('whatever is accepted fits a timer', () => {
    const amounts = fc.oneof(fc.nat(100), fc.bigInt({ min: 0n }), fc.double({ min: 0, max: 100 }));
    fc.assert(
      fc.property(amounts, fc.constantFrom('ms', 's', 'm', 'h', 'd'), (amount, unit) => {
        const ms = parseDuration(`${amount}${unit}`);
        return ms === undefined || (Number.isInteger(ms) && ms >= 1 && ms < 2 ** 31);
      }),
    );
  });

  test('one that is printed reads back to within a twentieth of a second', () => {
    fc.assert(
      fc.property(fc.integer({ min: 1, max: 1e9 }), (ms) => {
        expect(Math.abs(parseDuration(formatDuration(ms).replace(' ', '')) - ms)).toBeLessThanOrEqual(50);
      }),
    );
  });
});

describe("someone else's text", () => {
  const hostile = fc.string({ unit: fc.constantFrom('a', '\x1b', '\x9b', '\r', '\n', '\b', '\u202e', '\u2066', '🦊') });

  test('cannot drive a terminal', () => {
    fc.assert(
      fc.property(hostile, (text) => {
        expect(printable(text)).toMatch(/^[ -~\n🦊]*$/u);
        expect(oneLine(text)).toMatch(/^[ -~🦊]*$/u);
      }),
    );
    expect(printable('\x1b[2Ja\r\n\tb')).toBe('\\u001b[2Ja\n\tb');
  });

  test('is never clipped inside a character', () => {
    fc.assert(fc.property(hostile, fc.nat(12), (text, length) => clip(text, length).isWellFormed()));
    expect([clip('abc', 3), clip('abcd', 3)]).toEqual(['abc', 'abc…']);
  });
});

test('anything that can be thrown has a message', () => {
  const circular = {};
  circular.self = circular;
  const awkward = [circular, Object.create(null), Symbol('s'), { toJSON() {} }, { message: Object.create(null) }];
  for (const thrown of [...awkward, ...fc.sample(fc.anything({ withBigInt: true }))]) {
    expect(messageOf(thrown)).toBeTypeOf('string');
  }
});

test('only real loopback names are loopback', () => {
  const loopback = ['localhost', 'app.localhost', '127.0.0.1', '127.9.8.7', '[::1]'];
  const others = ['', '0.0.0.0', '[::]', 'localhost.example.com', '127.0.0.1.example.com', 'notlocalhost'];
  expect([...loopback, ...others].filter(isLoopback)).toEqual(loopback);
});

test('a media type loses its case and parameters', () => {
  expect([' Application/JSON ; charset=utf-8', undefined].map(mediaTypeOf)).toEqual(['application/json', '']);
});

test('only a close name is suggested', () => {
  expect(['fnid', 'SHIP', 'teapot'].map((name) => nearest(name, ['find', 'ship']))).toEqual([
    'find',
    'ship',
    undefined,
  ]);
});
