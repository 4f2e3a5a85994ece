// A timeline's entries as they are shown. Text is masked before it is cut, so that no part of a secret is left.
import { dig, exactJson, isObject, objectOr, parseStructure } from '../../common/json.ts';
import { clip, oneLine } from '../../common/text.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { withoutProtocolMeta } from '../recording/script/normalize.ts';
import { formatLatency, summaryOf } from '../recording/show/timeline.ts';
import type { Entry, Finding, Side, TimedEvent } from './timeline.ts';

const SUMMARY_CHARACTERS = 160;

/** A frame as JSON, or else as its text. */
export function maskedFrame(frame: string, secrets: Redactor): unknown {
  const value = parseStructure(frame);
  return value === undefined ? secrets.text(frame) : secrets.json(value);
}

const line = (text: string): string => oneLine(clip(text, SUMMARY_CHARACTERS));

export const shownName = (name: string, secrets: Redactor): string => line(secrets.text(name));

/** What a frame or an HTTP head says, on one line. */
export function summarize(event: TimedEvent | undefined, secrets: Redactor): string {
  if (event?.kind === 'response') return `HTTP ${event.status}`;
  if (!event || !('frame' in event)) return '';
  const message = maskedFrame(event.frame, secrets);
  if (typeof message === 'string') return line(message);
  const { method, params, result, error } = objectOr(message);
  if (typeof method === 'string') {
    const { name, uri, _meta, ...rest } = withoutProtocolMeta(objectOr(params));
    const said = objectOr((name ?? uri) !== undefined && 'arguments' in rest ? rest.arguments : rest);
    return Object.keys(said).length > 0 ? line(exactJson(said)) : '';
  }
  const text = dig(error, 'message');
  if (typeof text === 'string') return line(`${exactJson(dig(error, 'code') ?? null)} ${text}`);
  return line((isObject(result) && summaryOf({ result }, SUMMARY_CHARACTERS).outcome) || exactJson(message));
}

export const sideOf = (event: TimedEvent): Side =>
  event.kind === 'end' ? event.by : event.kind === 'sent' || event.kind === 'request' ? 'client' : 'server';

const UNNAMED = { response: 'response to no request', malformed: 'not a message' };

export function headingOf(
  { id, conversation, kind, from, method, subject, at, outcome, durationMs, ending }: Entry,
  secrets: Redactor,
) {
  const name = kind === 'response' || kind === 'malformed' ? UNNAMED[kind] : shownName(method, secrets);
  return {
    ...{ id, conversation: conversation.number, kind, from, at, outcome, durationMs },
    label: kind === 'http' ? `HTTP ${name}` : name,
    subject: subject && shownName(subject, secrets),
    ending: ending && shownName(ending, secrets),
    duration: durationMs === undefined ? undefined : formatLatency(durationMs),
  };
}

export const shownFinding = (finding: Finding, secrets: Redactor): Finding => ({
  ...finding,
  message: secrets.text(finding.message),
  fix: secrets.text(finding.fix),
});

export function shownEvent(event: TimedEvent, secrets: Redactor) {
  const common = { at: event.at, from: sideOf(event) };
  if ('frame' in event)
    return { ...common, bytes: Buffer.byteLength(event.frame), frame: maskedFrame(event.frame, secrets) };
  const start = event.kind === 'request' ? `${event.method} ${event.url}`.trim() : summarize(event, secrets);
  const headers = Object.entries(secrets.json('headers' in event ? event.headers : {}) as object);
  return {
    ...common,
    start: secrets.text(start),
    headers: headers.map(([name, value]) => `${name}: ${value}`).join('\n'),
  };
}
