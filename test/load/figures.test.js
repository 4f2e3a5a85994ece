import fc from 'fast-check';
import { expect, test } from 'vitest';
import { limits } from '../../src/common/limits.ts';
import { Failures, Latencies } from '../../src/features/probe/load/tally.ts';
import { parseThresholds } from '../../src/features/probe/load/thresholds.ts';

test('percentiles are those of the sorted times to three digits, and each time is in its bucket', () => {
  const micros = fc.array(fc.integer({ min: 1, max: 3_600_000_000 }), { minLength: 1 });
  fc.assert(
    fc.property(micros, (all) => {
      const times = all.map((time) => time / 1000).sort((a, b) => a - b);
      const latencies = new Latencies();
      for (const time of times) latencies.record(time);
      for (const percent of [50, 90, 99.9]) {
        const exact = times[Math.ceil((times.length * percent) / 100) - 1];
        expect(latencies.figure(`p${percent}`) / exact).toBeCloseTo(1, 2);
      }
      let counted = 0;
      for (const { upToMs, count } of latencies.histogram) {
        counted += count;
        expect(counted).toBe(times.filter((time) => time <= upToMs).length);
      }
      expect(counted).toBe(times.length);
    }),
  );
});

test('failures that all differ take no more room, and none is lost', () => {
  const failures = new Failures();
  for (let length = 1; length <= 500; length++) failures.add('tool.error', 'x'.repeat(length));
  expect(failures.kinds).toHaveLength(limits.loadFailureKinds + 1);
  expect(failures.kinds[0]).toMatchObject({ code: 'other', count: 500 - limits.loadFailureKinds });
});

test('failures that differ only in an id are one kind', () => {
  const failures = new Failures();
  for (let id = 0; id < 1000; id++) failures.add('tool.error', `No order ${id} (request a${id}f)`);
  expect(failures.kinds).toEqual([{ code: 'tool.error', message: 'No order 0 (request a0f)', count: 1000 }]);
});

test('a latency threshold holds below its bound only, in either unit', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 1e6 }), fc.constantFrom('p99', 'p99.99', 'mean'), (ms, metric) => {
      for (const bound of [`${ms}ms`, `${ms / 1000}s`]) {
        const [{ holds }] = parseThresholds([`${metric}<${bound}`]);
        expect([holds(ms - 0.001), holds(ms + 0.001)]).toEqual([true, false]);
      }
    }),
  );
  for (const text of ['p0<1s', 'p100<1s', 'errors<1s', 'throughput<5', 'constructor<1ms', ''])
    expect(() => parseThresholds([text])).toThrow('not understood');
});
