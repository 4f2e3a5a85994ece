import { inspect } from 'node:util';
import { messageOf, ToolkitError, usageError } from '../common/errors.ts';
import { isObject } from '../common/json.ts';
import { applySourceMaps, isInternalFrame } from '../common/stack.ts';
import { clip } from '../common/text.ts';
import { isStderrStalled } from '../patches/stderr.ts';
import { LOG_LEVELS, type LogLevel } from '../protocol/log-levels.ts';
import { type Failure, ToolError } from '../protocol/tool-error.ts';
import { Redactor } from '../secrets/redactor.ts';
import { asJsonLine, asText, type LogEntry } from '../telemetry/log-format.ts';
import { currentTrace, sdk } from '../telemetry/telemetry.ts';
import { idsOf, type TraceContext } from '../telemetry/trace-context.ts';

const LONGEST_MESSAGE = 8_000;
const LONGEST_ENTRY = 64_000;

// A child process's error, for one, quotes that child's stack in its message.
const withoutStack = (message: string): string => message.replace(/\n[ \t]+at [^\n]*/g, '');

function writeToStderr(line: string): void {
  if (!isStderrStalled()) process.stderr.write(`${line}\n`);
}

function choiceIn<Choice extends string>(
  variable: string,
  choices: readonly Choice[],
  variables: NodeJS.ProcessEnv,
): Choice | undefined {
  const given = variables[variable]?.trim().toLowerCase();
  const choice = choices.find((candidate) => candidate === (given === 'warn' ? 'warning' : given));
  if (given && !choice)
    throw usageError('log.settings', `${variable} has an unknown value.`, `Use one of ${choices.join(', ')}.`);
  return choice;
}

/** The server's own log. It also redacts errors before they are sent to a caller. */
export class ServerLog {
  readonly secrets: Redactor;
  /** While true, notes and warnings are dropped: another worker has logged the same ones. */
  isRepeatingStart = false;
  readonly #write: (line: string) => void;
  #format: 'text' | 'json' | undefined;
  #lowest: LogLevel = 'info';

  constructor(write = writeToStderr, secrets = new Redactor()) {
    this.secrets = secrets;
    this.#write = write;
  }

  readSettings(variables = process.env): void {
    this.#format = choiceIn('MCPRIG_LOG_FORMAT', ['text', 'json'], variables);
    this.#lowest = choiceIn('MCPRIG_LOG_LEVEL', LOG_LEVELS, variables) ?? 'info';
  }

  note(message: string): void {
    if (!this.isRepeatingStart) this.#add('info', message);
  }

  readonly warn = (message: string): void => {
    if (!this.isRepeatingStart) this.#add('warning', message);
  };

  /** For a failed export: to export this warning too would fail again, without end. */
  readonly warnLocally = (message: string): void => void this.#print('warning', message, {}, undefined);

  error(what: string, thrown: unknown, trace?: TraceContext): void {
    this.#add('error', `${what}: ${describe(thrown)}`, {}, trace);
  }

  /** Logs what an author's code logged. `value` has been through `secrets.json`. */
  relay(source: string, level: LogLevel, value: unknown): void {
    if (!this.#takes(level)) return;
    const json = JSON.stringify(value);
    // An entry stays bounded, so data that is too long becomes the start of its JSON.
    if (typeof value === 'string' || json.length > LONGEST_ENTRY)
      this.#add(level, typeof value === 'string' ? value : json, { source });
    else if (hasMessageAndData(value)) this.#add(level, value.message, { source, data: value.data });
    else this.#add(level, '', { source, data: value });
  }

  /** Logs the whole error under a new id, and returns the part that the caller may see. */
  failure(what: string, thrown: unknown, trace?: TraceContext): Failure {
    const correlationId = Math.floor(Math.random() * 2 ** 48)
      .toString(16)
      .padStart(12, '0');
    const { code, retryable } =
      thrown instanceof ToolError ? thrown : { code: 'EXECUTION_FAILED' as const, retryable: false };
    const whole = `${what} failed [${code}, ref ${correlationId}]: ${describe(thrown)}`;
    this.#add('error', whole, { code, ref: correlationId }, trace);
    const message = clip(this.secrets.text(withoutStack(messageOf(thrown))), LONGEST_MESSAGE);
    return { code, message: message || 'The call failed.', retryable, correlationId };
  }

  #takes(level: LogLevel): boolean {
    return LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(this.#lowest);
  }

  #add(level: LogLevel, text: string, fields: Partial<LogEntry> = {}, trace = currentTrace()): void {
    const entry = this.#print(level, text, fields, trace);
    if (entry) sdk?.exportLog?.(entry, trace);
  }

  #print(
    level: LogLevel,
    text: string,
    fields: Partial<LogEntry>,
    trace: TraceContext | undefined,
  ): LogEntry | undefined {
    if (!this.#takes(level)) return undefined;
    const message = clip(this.secrets.text(text), LONGEST_ENTRY);
    const entry = { time: new Date().toISOString(), level, message, ...fields, ...idsOf(trace) };
    const isText = this.#format ? this.#format === 'text' : process.stderr.isTTY;
    this.#write(isText ? asText(entry) : asJsonLine(entry));
    return entry;
  }
}

const hasMessageAndData = (value: unknown): value is { message: string; data: unknown } =>
  isObject(value) && typeof value.message === 'string' && Object.keys(value).join() === 'message,data';

function describe(thrown: unknown): string {
  try {
    if (thrown instanceof ToolkitError) return `${thrown.message}\n${thrown.fix}`;
    if (thrown instanceof ToolError && thrown.cause === undefined) return thrown.message;
    if (thrown instanceof ToolError && typeof thrown.cause === 'string') return `${thrown.message}\n${thrown.cause}`;
    const isOurFrame = (line: string): boolean => /^\s+at .*[^{]$/.test(line) && isInternalFrame(line);
    return applySourceMaps(inspect(thrown, { maxStringLength: null }))
      .split('\n')
      .filter((line) => !isOurFrame(line))
      .join('\n');
  } catch {
    // A getter or a custom inspect function threw.
    return messageOf(thrown);
  }
}
