// A recording as rows for people: one for each request, question, notification and stray line.

import { formatDuration } from '../../../common/duration.ts';
import { objectOr, objectsIn, stringify } from '../../../common/json.ts';
import { clip } from '../../../common/text.ts';
import { askedIn, withoutCarriers } from '../script/meaning.ts';
import { labelOf, type Moment, type Outcome, type Place, sessionOf } from '../script/model.ts';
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

function summaryOf(outcome: Outcome | undefined, length: number): Pick<Row, 'outcome' | 'isError'> {
  if (!outcome || 'failure' in outcome) return { outcome: 'no answer' };
  if ('task' in outcome) return { outcome: `task ${outcome.task.status}` };
  if ('error' in outcome) return { outcome: clip(`error ${stringify(outcome.error)}`, length), isError: true };
  const { resultType: _, ...result } = withoutCarriers(outcome.result);
  const [block, other] = objectsIn(result.content);
  const text = typeof block?.text === 'string' && !other ? block.text : stringify(result);
  return { outcome: clip(text, length), isError: result.isError === true || undefined };
}

function rowOf(script: Script, moment: Moment, length: number): Row | undefined {
  const short = (value: unknown): string =>
    Object.keys(objectOr(value)).length > 0 ? clip(stringify(value), length) : '';
  const row = (
    kind: Row['kind'],
    from: Row['from'],
    label: string,
    { line, at }: Place,
    said: string,
    answer?: Place,
  ): Row => ({
    kind,
    conversation: sessionOf(moment)?.conversation ?? ('conversation' in moment ? moment.conversation : ''),
    line,
    answerLine: answer?.line,
    at,
    from,
    label: clip(label),
    latencyMs: answer && Math.round((answer.at - at) * 10) / 10,
    said,
  });
  const told = (from: Row['from'], method: string, place: Place): Row =>
    row('notification', from, method, place, short(withoutCarriers(script.paramsAt(place))));
  switch (moment.kind) {
    case 'start': {
      const { step } = moment;
      const asked = askedIn(script.paramsAt(step.request));
      const said = short(step.subject === undefined ? asked : asked.arguments);
      const ending = step.cancelled ? { outcome: 'cancelled' } : summaryOf(script.outcomeOf(step), length);
      return {
        ...row(
          'request',
          'client',
          labelOf(step) + (step.task?.created ? ' (task)' : ''),
          step.request,
          said,
          step.answer,
        ),
        ...ending,
      };
    }
    case 'asked': {
      const { ask } = moment;
      const said = short(withoutCarriers(script.questionOf(ask)));
      return {
        ...row('question', 'server', ask.method, ask.place, said, ask.answer),
        ...summaryOf(script.answerTo(ask), length),
      };
    }
    case 'notice':
      return told('server', moment.notice.method, moment.notice.place);
    case 'tell':
      return told('client', moment.method, moment.place);
    case 'noise':
      return {
        ...row(
          'malformed',
          moment.from,
          'not a message',
          moment.place,
          clip(stringify(script.frameAt(moment.place)), length),
        ),
        isError: true,
      };
    default:
      return undefined;
  }
}

/** `length` is the most characters that a row holds of a message. */
export function* timelineOf(script: Script, length: number): Generator<Row> {
  for (const moment of script.moments) {
    const row = rowOf(script, moment, length);
    if (row) yield row;
  }
}
