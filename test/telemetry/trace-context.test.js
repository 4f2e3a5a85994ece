import { defaultTextMapGetter, defaultTextMapSetter, propagation, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { W3CBaggagePropagator, W3CTraceContextPropagator } from '@opentelemetry/core';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { allowedBaggageKeys, filterBaggage, readTraceContext } from '../../src/telemetry/trace-context.ts';

const IDS = '4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7';
const traceparent = `00-${IDS}-01`;

test.each([
  `ff-${IDS}-01`,
  `00-${IDS}-01-more`,
  `00-${IDS.toUpperCase()}-01`,
  `00-${'0'.repeat(32)}-00f067aa0ba902b7-01`,
  `00-4bf92f3577b34da6a3ce929d0e0e4736-${'0'.repeat(16)}-01`,
  `${traceparent}, ${traceparent}`,
  [[traceparent]],
  7,
])('%j is no parent, and takes its state with it', (given) => {
  expect(readTraceContext({ traceparent: given, tracestate: 'a=1' })).toBeUndefined();
});

test('a later version is read as far as version 00 goes', () => {
  expect(readTraceContext({ traceparent: `cc-${IDS}-01-more` })).toEqual({ traceparent });
});

test("a damaged parent gets the verdict of OpenTelemetry's own reader", () => {
  const edits = fc.tuple(fc.nat(56), fc.nat(2), fc.stringMatching(/^[0fFg-]{0,2}$/));
  fc.assert(
    fc.property(edits, ([at, cut, text]) => {
      const carrier = { traceparent: traceparent.slice(0, at) + text + traceparent.slice(at + cut) };
      const theirs = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, carrier, defaultTextMapGetter);
      expect(readTraceContext(carrier)?.traceparent.split('-')[1]).toBe(trace.getSpanContext(theirs)?.traceId);
    }),
  );
});

test('baggage that OpenTelemetry wrote passes unchanged', () => {
  const entries = fc.dictionary(
    fc.stringMatching(/^[a-z][\w.-]{0,9}$/),
    fc.record({ value: fc.string({ unit: 'grapheme' }) }),
    { minKeys: 1 },
  );
  fc.assert(
    fc.property(entries, (given) => {
      const carrier = {};
      const context = propagation.setBaggage(ROOT_CONTEXT, propagation.createBaggage(given));
      new W3CBaggagePropagator().inject(context, carrier, defaultTextMapSetter);
      expect(readTraceContext(carrier)).toEqual(carrier);
    }),
  );
});

test('only whole, valid members are kept, up to the limits', () => {
  const list = (count, value) => Array.from({ length: count }, (_, index) => `k${index}=${value}`).join();
  const read = (text) => readTraceContext({ traceparent, tracestate: text, baggage: text });
  expect(read('a=1, bad key=2,,b@c=3,d=x\r\ny')).toEqual({ traceparent, tracestate: 'a=1,b@c=3', baggage: 'a=1' });
  expect(read('a = 1 ; p ; q=2').baggage).toBe('a = 1 ; p ; q=2');
  expect(read(list(500, 1))).toEqual({ traceparent, tracestate: list(32, 1), baggage: list(64, 1) });
  const long = 'x'.repeat(200);
  expect(read(list(500, long))).toEqual({ traceparent, tracestate: list(2, long), baggage: list(40, long) });
  expect(read(`a=${'x'.repeat(1e6)}`)).toEqual({ traceparent });
  expect(read(`a=1${' ; p = '.repeat(1_000)}"`)).toEqual({ traceparent });
});

test('whatever comes in, what goes on is fit for a header and reads back the same', () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab=,; \t\n"\\é%'), maxLength: 30 });
  fc.assert(
    fc.property(text, text, (tracestate, baggage) => {
      const read = readTraceContext({ traceparent, tracestate, baggage });
      expect(Object.values(read).join()).toMatch(/^[\t -~]*$/);
      expect(readTraceContext(read)).toEqual(read);
    }),
  );
});

test('OTEL_PROPAGATORS can leave baggage out', () => {
  vi.stubEnv('OTEL_PROPAGATORS', 'tracecontext');
  expect(readTraceContext({ traceparent, baggage: 'a=1' })).toEqual({ traceparent });
  vi.unstubAllEnvs();
});

test('only the allowed keys of baggage are kept, with their properties', () => {
  const keys = allowedBaggageKeys({ MCPRIG_BAGGAGE_KEYS: ' tenant, plan ,' });
  const kept = (context) => filterBaggage(context, (key) => keys.has(key));
  const baggage = 'user=ada;tenant=1,tenant = acme;p=1,tenants=2,Tenant=3,plan=a=b';
  expect(kept({ traceparent, baggage })).toEqual({ traceparent, baggage: 'tenant = acme;p=1,plan=a=b' });
  expect(kept({ traceparent, baggage: 'user=ada' })).toEqual({ traceparent });
  expect(kept({ baggage: 'user=ada' })).toBeUndefined();
});

test.each(['*', 'tenant plan', 'tenant=acme'])('MCPRIG_BAGGAGE_KEYS=%s is refused', (keys) => {
  expect(() => allowedBaggageKeys({ MCPRIG_BAGGAGE_KEYS: keys })).toThrow(/not the name of one key/);
});
