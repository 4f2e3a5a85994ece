import { usageError } from '../../../common/errors.ts';
import { quote } from '../../../common/text.ts';

export interface Threshold {
  text: string;
  /** `errors`, `throughput`, or a latency such as `p99`. */
  metric: string;
  unit: 'ms' | '%' | 'calls' | 'calls/s';
  holds(actual: number): boolean;
}

const LATENCY = /^(mean|max|p(?!0+(\.0+)?$)\d\d?(\.\d+)?)$/;

const COMPARISONS: Record<string, (actual: number, bound: number) => boolean> = {
  '<': (actual, bound) => actual < bound,
  '<=': (actual, bound) => actual <= bound,
  '>': (actual, bound) => actual > bound,
  '>=': (actual, bound) => actual >= bound,
};

/** Undefined for a comparison in the wrong direction, such as `p99>1s`, which a slower server would pass. */
function unitOf(metric: string, comparison: string, written: string): Threshold['unit'] | undefined {
  if (comparison.startsWith('>')) return metric === 'throughput' && /^(\/s)?$/.test(written) ? 'calls/s' : undefined;
  if (metric === 'errors') return written === '%' ? '%' : written === '' ? 'calls' : undefined;
  return LATENCY.test(metric) && /^m?s$/.test(written) ? 'ms' : undefined;
}

function parseThreshold(given: string): Threshold {
  const text = given.replace(/\s/g, '');
  const [, metric = '', comparison = '', amount, written = ''] =
    /^([\w.]+)([<>]=?)(\d+(?:\.\d+)?)(.*)$/.exec(text) ?? [];
  const unit = unitOf(metric, comparison, written);
  const compare = COMPARISONS[comparison];
  if (!unit || !compare)
    throw usageError(
      'usage',
      `--threshold ${quote(given)} is not understood.`,
      "Write it in quotes, like 'p99<200ms', 'mean<1s', 'max<2s', 'errors<1%', 'errors<=5' or 'throughput>500'.",
    );
  const bound = Number(amount) * (written === 's' ? 1_000 : 1);
  return { text, metric, unit, holds: (actual) => compare(actual, bound) };
}

/** Unless a threshold allows some errors, any error fails the load test. */
export function parseThresholds(texts: readonly string[] = []): Threshold[] {
  const given = texts.map(parseThreshold);
  return given.some(({ metric }) => metric === 'errors') ? given : [...given, parseThreshold('errors<=0')];
}
