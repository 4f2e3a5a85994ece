import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LongFrame } from '../../src/protocol/jsonrpc.ts';
import { LineReader, LineWriter } from '../../src/transport/lines.ts';

const lines = fc.array(
  fc.string({ unit: fc.constantFrom('a', 'é', '世', '🦊', '\u2028', '\r', ' ') }).map((rest) => `{${rest}`),
);
const chunkSizes = fc.array(fc.integer({ min: 1, max: 900 }), { minLength: 1 });

function read(input, sizes, mostBytes = 1_000) {
  const events = [];
  const reader = new LineReader(mostBytes, {
    line: (bytes) => events.push(bytes.toString()),
    overflow: () => events.push('overflow'),
    skipped: (start, end) => events.push({ start: start.toString(), end: end.toString() }),
  });
  const bytes = Buffer.from(input);
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const size = sizes[turn % sizes.length];
    reader.push(bytes.subarray(at, at + size));
    at += size;
  }
  reader.endLine();
  return events;
}

test('lines are the same wherever the chunks are cut, with or without a last newline', () => {
  fc.assert(
    fc.property(lines, chunkSizes, fc.constantFrom('', '\n'), (sent, sizes, ending) => {
      expect(read(sent.join('\n') + ending, sizes)).toEqual(sent);
      expect(read(sent.join('\n') + ending, [1])).toEqual(sent);
    }),
  );
});

test('blank lines are not messages', () => {
  expect(read('\n\r\n \t\na\n\n', [3])).toEqual(['a']);
});

test('a line over the limit is reported once, by its edges, and its neighbours are untouched', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1_001, max: 5_000 }), chunkSizes, (length, sizes) => {
      const long = Array.from({ length }, (_, index) => index % 7).join('');
      const atLimit = 'x'.repeat(1_000);
      expect(read(`${atLimit}\n${long}\nafter\n`, sizes)).toEqual([
        atLimit,
        'overflow',
        { start: long.slice(0, 512), end: long.slice(-512) },
        'after',
      ]);
    }),
  );
});

test('the writer keeps the order of text and byte frames, each on its own line', async () => {
  const frame = fc.record({ size: fc.constantFrom(1, 10, 70_000), asBytes: fc.boolean() });
  await fc.assert(
    fc.asyncProperty(fc.array(frame), async (frames) => {
      const output = new PassThrough();
      const written = text(output);
      const writer = new LineWriter(output);
      const texts = frames.map(({ size, asBytes }, index) => {
        const text = String(index).repeat(size);
        return asBytes ? new LongFrame(index, [Buffer.from(text), '']) : text;
      });
      for (const each of texts) writer.write(each);
      await writer.drained();
      output.end();
      expect(await written).toBe(texts.map((each) => `${each}\n`).join(''));
    }),
    { numRuns: 50 },
  );
});
