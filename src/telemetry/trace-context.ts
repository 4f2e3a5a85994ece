// W3C Trace Context and Baggage. They are propagated even when nothing is exported, so this uses no library.
import { usageError } from '../common/errors.ts';
import { isObject } from '../common/json.ts';
import { limits } from '../common/limits.ts';
import { quote } from '../common/text.ts';

/** Has the names that both `_meta` and HTTP use. Absent fields have no key, so it can be spread into either. */
export interface TraceContext {
  traceparent?: string;
  tracestate?: string;
  baggage?: string;
}

/** Version 00 ends after the flags. A later version may have more fields, which are ignored. */
const TRACEPARENT = /^(?!ff|00.{53}-)[\da-f]{2}(-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2})(?:-|$)/;
const STATE_MEMBER = /^[a-z\d][a-z\d_*/@-]{0,255}=[ -+\--<>-~]{1,256}$/;

const TOKEN = /[\w!#$%&'*+.^`|~-]+/.source;
const VALUE = /[ \t]*=[ \t]*(?:[!#-+\--:<-[\]-~]+[ \t]*)?/.source;
const BAGGAGE_MEMBER = new RegExp(`^${TOKEN}${VALUE}(?:;[ \\t]*${TOKEN}(?:${VALUE}|[ \\t]*))*$`);

/** The valid members that fit. None is ever cut short. */
function listOf(given: unknown, member: RegExp, maxMembers: number, characters: number): string {
  if (typeof given !== 'string') return '';
  const fitting = given.length > characters ? given.slice(0, given.lastIndexOf(',', characters) + 1) : given;
  return fitting
    .split(',')
    .map((text) => text.trim())
    .filter((text) => member.test(text))
    .slice(0, maxMembers)
    .join(',');
}

export const propagates = (format: 'tracecontext' | 'baggage'): boolean =>
  (process.env.OTEL_PROPAGATORS || format).split(',').some((name) => name.trim().toLowerCase() === format);

/** Whatever is valid in `_meta` or in headers. The rest is dropped: a bad trace is no reason to refuse a call. */
export function readTraceContext(carrier: unknown): TraceContext | undefined {
  if (!isObject(carrier) || (carrier.traceparent === undefined && carrier.baggage === undefined)) return undefined;
  const context: TraceContext = {};
  const ids = typeof carrier.traceparent === 'string' && TRACEPARENT.exec(carrier.traceparent.trim())?.[1];
  if (ids && propagates('tracecontext')) {
    context.traceparent = `00${ids}`;
    const state = listOf(carrier.tracestate, STATE_MEMBER, limits.traceStateMembers, limits.traceStateCharacters);
    if (state) context.tracestate = state;
  }
  const baggage = listOf(carrier.baggage, BAGGAGE_MEMBER, limits.baggageMembers, limits.baggageBytes);
  if (baggage && propagates('baggage')) context.baggage = baggage;
  return context.traceparent || context.baggage ? context : undefined;
}

const keyOf = (member: string): string => member.slice(0, member.indexOf('=')).trim();

/** The context with only those entries of its baggage that `keeps` accepts. */
export function filterBaggage(
  context: TraceContext | undefined,
  keeps: (key: string) => boolean,
): TraceContext | undefined {
  if (context?.baggage === undefined) return context;
  const { baggage: given, ...parent } = context;
  const baggage = given
    .split(',')
    .filter((member) => keeps(keyOf(member)))
    .join(',');
  return baggage ? { ...parent, baggage } : parent.traceparent ? parent : undefined;
}

/** The keys of a caller's baggage that a server passes on. */
export function allowedBaggageKeys(variables: NodeJS.ProcessEnv): Set<string> {
  const keys = (variables.MCPRIG_BAGGAGE_KEYS ?? '')
    .split(',')
    .map((key) => key.trim())
    .filter(Boolean);
  const wrong = keys.find((key) => key.includes('*') || !new RegExp(`^${TOKEN}$`).test(key));
  if (wrong === undefined) return new Set(keys);
  throw usageError(
    'telemetry.settings',
    `MCPRIG_BAGGAGE_KEYS has ${quote(wrong)}, which is not the name of one key.`,
    'Name each key in full, with commas between them: tenant,plan',
  );
}

/** The first `traceparent` with its `tracestate`, and the first `baggage`. */
export function firstOf(...contexts: (TraceContext | undefined)[]): TraceContext | undefined {
  const parent = contexts.find((context) => context?.traceparent);
  const baggage = contexts.find((context) => context?.baggage)?.baggage;
  return baggage ? { ...parent, baggage } : parent;
}

export function idsOf(context: TraceContext | undefined): { trace_id?: string; span_id?: string } {
  const [, trace_id, span_id] = context?.traceparent?.split('-') ?? [];
  return { trace_id, span_id };
}
