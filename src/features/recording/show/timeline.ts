// A recording as timeline rows: one for each request, input request, notification and malformed line.

import { formatDuration } from '../../../common/duration.ts';
import { objectOr, objectsIn, stringify } from '../../../common/json.ts';
import { clip } from '../../../common/text.ts';
import { labelOf, type MessagePosition, type Outcome, type ScriptEvent, sessionOf } from '../script/model.ts';
import { identifyingParams, withoutProtocolMeta } from '../script/normalize.ts';
import type { Script } from '../script/script.ts';

export const KINDS = ['request', 'question', 'notification', 'malformed'] as const;

export interface Row {
  kind: (typeof KINDS)[number];
  conversation: string;
  line: number;
  /** The line of its answer. */
  answerLine?: number | undefined;
  /** Milliseconds since the conversation began. */
  at: number;
  from: 'client' | 'server';
  label: string;
  /** Until its outcome, with all its rounds and its task. */
  latencyMs?: number | undefined;
  /** Its params, cut short. */
  said: string;
  outcome?: string | undefined;
  isError?: boolean | undefined;
}

export const formatLatency = (ms: number): string => (ms < 10 ? `${ms.toFixed(1)} ms` : formatDuration(ms));

export const percentile = (sorted: ArrayLike<number>, share: number): number =>
  sorted[Math.ceil(share * sorted.length) - 1] as number;

export function summaryOf(outcome: Outcome | undefined, length: number): Pick<Row, 'outcome' | 'isError'> {
  if (!outcome || 'failure' in outcome) return { outcome: 'no answer' };
  if ('task' in outcome) return { outcome: `task ${outcome.task.status}` };
  if ('error' in outcome) return { outcome: clip(`error ${stringify(outcome.error)}`, length), isError: true };
  const { resultType: _, ...result } = withoutProtocolMeta(outcome.result);
  const [block, other] = objectsIn(result.content);
  const text = typeof block?.text === 'string' && !other ? block.text : stringify(result);
  return { outcome: clip(text, length), isError: result.isError === true || undefined };
}

function rowOf(script: Script, scriptEvent: ScriptEvent, length: number): Row | undefined {
  const short = (value: unknown): string =>
    Object.keys(objectOr(value)).length > 0 ? clip(stringify(value), length) : '';
  const row = (
    kind: Row['kind'],
    from: Row['from'],
    label: string,
    { line, at }: MessagePosition,
    said: string,
    answer?: MessagePosition,
  ): Row => ({
    kind,
    conversation:
      sessionOf(scriptEvent)?.conversation ?? ('conversation' in scriptEvent ? scriptEvent.conversation : ''),
    line,
    answerLine: answer?.line,
    at,
    from,
    label: clip(label),
    latencyMs: answer && Math.round((answer.at - at) * 10) / 10,
    said,
  });
  const seen = (from: Row['from'], method: string, position: MessagePosition): Row =>
    row('notification', from, method, position, short(withoutProtocolMeta(script.paramsAt(position))));
  switch (scriptEvent.kind) {
    case 'start': {
      const { step } = scriptEvent;
      const requested = identifyingParams(script.paramsAt(step.request));
      const said = short(step.subject === undefined ? requested : requested.arguments);
      const ending = step.cancelled ? { outcome: 'cancelled' } : summaryOf(script.outcomeOf(step), length);
      const label = labelOf(step) + (step.task?.created ? ' (task)' : '');
      return { ...row('request', 'client', label, step.request, said, step.answer), ...ending };
    }
    case 'serverRequest': {
      const { serverRequest } = scriptEvent;
      const said = short(withoutProtocolMeta(script.paramsOf(serverRequest)));
      return {
        ...row('question', 'server', serverRequest.method, serverRequest.position, said, serverRequest.answer),
        ...summaryOf(script.answerTo(serverRequest), length),
      };
    }
    case 'serverNotification':
      return seen('server', scriptEvent.notification.method, scriptEvent.notification.position);
    case 'clientNotification':
      return seen('client', scriptEvent.method, scriptEvent.position);
    case 'malformed': {
      const said = clip(stringify(script.frameAt(scriptEvent.position)), length);
      return { ...row('malformed', scriptEvent.from, 'not a message', scriptEvent.position, said), isError: true };
    }
    default:
      return undefined;
  }
}

/** `length` is the most characters that a row holds of a message. */
export function* timelineOf(script: Script, length: number): Generator<Row> {
  for (const scriptEvent of script.events) {
    const row = rowOf(script, scriptEvent, length);
    if (row) yield row;
  }
}
