// Which of a timeline's entries the page asks for.
import * as s from '../../../protocol/shape.ts';
import { type Entry, isFailure } from '../../timeline/timeline.ts';

const SLOW_MS = 1_000;

const KINDS = {
  All: () => true,
  Requests: ({ kind }) => kind === 'request',
  Notifications: ({ kind }) => kind === 'notification',
  Slow: ({ outcome, durationMs = 0 }) => outcome === 'waiting' || durationMs >= SLOW_MS,
  Errors: isFailure,
  Findings: ({ findings }) => findings !== undefined,
} satisfies Record<string, (entry: Entry) => boolean>;

export type Kind = keyof typeof KINDS;

export const FILTER = {
  kind: s.literal(...(Object.keys(KINDS) as [Kind, ...Kind[]])),
  search: s.string,
  /** Its number, or 0 for all. */
  conversation: s.safeInteger,
  /** The id of a check that the entry violates, or empty. */
  check: s.string,
  /** The id of a call that was running at the time, or 0. */
  call: s.safeInteger,
};

export type Filter = s.Infer<s.ObjectShape<typeof FILTER>>;

export const passes = (entry: Entry, { kind, conversation, check }: Filter): boolean =>
  KINDS[kind](entry) &&
  (!conversation || entry.conversation.number === conversation) &&
  (!check || entry.findings?.some(({ id }) => id === check) === true);
