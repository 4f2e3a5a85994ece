import { inspect } from 'node:util';
import { messageOf, ToolkitError } from '../common/errors.ts';
import { installedFile } from '../common/installation.ts';
import { limits } from '../common/limits.ts';
import { Redactor } from '../common/secrets.ts';
import { clip, printable } from '../common/text.ts';
import { type Failure, ToolError } from '../protocol/tool-error.ts';

const LONGEST_MESSAGE = 8_000;
const LONGEST_ENTRY = 64_000;

// A child process's error, for one, quotes that child's stack in its message.
const withoutStack = (message: string): string => message.replace(/\n[ \t]+at [^\n]*/g, '');

function writeToStderr(line: string): void {
  // A host that never reads stderr must cost us lines, not memory.
  if (process.stderr.writableLength < limits.unreadBytes) process.stderr.write(`${line}\n`);
}

/** The server's own log, and the one place where an error is made fit to leave the process. */
export class ServerLog {
  readonly secrets = new Redactor();
  readonly #write: (line: string) => void;

  constructor(write = writeToStderr) {
    this.#write = write;
  }

  note(message: string): void {
    this.#write(`mcprig: ${printable(clip(this.secrets.text(message), LONGEST_ENTRY))}`);
  }

  error(what: string, thrown: unknown): void {
    this.note(`${what}: ${describe(thrown)}`);
  }

  /** Logs the whole error under a new id, and returns the part that the caller may see. */
  failure(what: string, thrown: unknown): Failure {
    const correlationId = Math.floor(Math.random() * 2 ** 48)
      .toString(16)
      .padStart(12, '0');
    const { code, retryable } =
      thrown instanceof ToolError ? thrown : { code: 'EXECUTION_FAILED' as const, retryable: false };
    this.error(`${what} failed [${code}, ref ${correlationId}]`, thrown);
    const message = clip(this.secrets.text(withoutStack(messageOf(thrown))), LONGEST_MESSAGE);
    return { code, message: message || 'The call failed.', retryable, correlationId };
  }
}

function describe(thrown: unknown): string {
  if (thrown instanceof ToolkitError) return `${thrown.message}\n${thrown.fix}`;
  if (thrown instanceof ToolError && thrown.cause === undefined) return thrown.message;
  const ours = installedFile('dist');
  const isOurFrame = (line: string): boolean =>
    /^\s+at .*[^{]$/.test(line) && (line.includes(ours) || line.includes('node:'));
  return inspect(thrown, { maxStringLength: null })
    .split('\n')
    .filter((line) => !isOurFrame(line))
    .join('\n');
}
