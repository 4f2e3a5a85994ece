// A server's log entry, as JSON and as text.
import { isObject, stringify, tryParseJson } from '../common/json.ts';
import { printable } from '../common/text.ts';
import type { LogLevel } from '../protocol/log-levels.ts';

export interface LogEntry {
  time: string;
  level: LogLevel;
  message: string;
  /** The tool, prompt or module whose own message this is. */
  source?: string | undefined;
  data?: unknown;
  code?: string | undefined;
  /** The id that the caller was given with the error. */
  ref?: string | undefined;
  trace_id?: string | undefined;
  span_id?: string | undefined;
}

const FIELDS = ['time', 'level', 'message', 'source', 'data', 'code', 'ref', 'trace_id', 'span_id'];

export const asJsonLine = (entry: LogEntry): string => printable(stringify(entry));

/** Continuation lines are indented, so that no message can forge a log entry. */
export function asText({ time, level, message, source, data }: LogEntry): string {
  const words = [source && `${source}:`, message, data === undefined ? '' : JSON.stringify(data)];
  const clock = new Date(time).toTimeString().slice(0, 8);
  return printable(`${clock} ${level} ${words.filter(Boolean).join(' ')}`).replaceAll('\n', '\n  ');
}

/** The entry on a line of stderr, if that is what the line holds. */
export function readLogLine(line: string): LogEntry | undefined {
  const entry = line.startsWith('{"time":"') ? tryParseJson(line) : undefined;
  const isEntry = isObject(entry) && typeof entry.level === 'string' && typeof entry.message === 'string';
  const hasOnlyOurFields = isEntry && Object.keys(entry).every((name) => FIELDS.includes(name));
  return hasOnlyOurFields ? (entry as unknown as LogEntry) : undefined;
}

/** A server's stderr with mcprig's JSON log lines shown as text. Other lines are unchanged. */
export const readableLog = (stderr: string): string =>
  stderr.replace(/^\{.*/gm, (line) => {
    const entry = readLogLine(line);
    return entry ? asText(entry) : line;
  });
