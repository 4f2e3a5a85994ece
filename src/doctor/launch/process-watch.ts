// Watches a started server's raw output. A client that waits for whole lines sees none of these faults, only silence.
import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { ToolkitError } from '../../common/errors.ts';
import { isObject, tryParseJson } from '../../common/json.ts';

export const BAD_FRAMING = 'stdio.framing';

export const LENGTH_FRAMED = {
  message: 'The server frames its messages with Content-Length headers, as a language server does.',
  fix: 'Read and write one JSON value a line, with no headers.',
};

const KEPT_BYTES = 64 * 1024;
/** A newline that is written apart from its message follows sooner than this. */
const QUIET_MS = 1_000;

function framingFault(bytes: Buffer): typeof LENGTH_FRAMED | undefined {
  const text = bytes.toString();
  const isWhole = (line: string): boolean =>
    line.includes('"jsonrpc"') && isObject(tryParseJson(line.slice(line.search(/\{\s*"/))));
  const lines = text.split('\n');
  const unended = lines.pop() ?? '';
  if (/^content-length: *\d+\r?$/im.test(text) && text.includes('"jsonrpc"')) return LENGTH_FRAMED;
  if (lines.some(isWhole)) return undefined;
  if (text.includes('j\0s\0o\0n\0r\0p\0c'))
    return { message: 'The server writes UTF-16.', fix: 'Set the encoding of its stdout to UTF-8.' };
  if (isWhole(unended))
    return {
      message: 'The server answers, but does not end its message with a newline.',
      fix: 'Write \\n after each message, and flush.',
    };
  if (/^\s+"jsonrpc": /m.test(text) && /^\}\s*$/m.test(text))
    return {
      message: 'The server spreads a message over several lines.',
      fix: 'Write each message as one line, with no indenting.',
    };
  return undefined;
}

export class ProcessWatch {
  spawnMs: number | undefined;
  firstByteMs: number | undefined;
  /** Up to its first answer. */
  stderrBytes = 0;
  hasAnswered = false;
  readonly child: ChildProcessWithoutNullStreams;
  #stdout = Buffer.alloc(0);

  constructor(child: ChildProcessWithoutNullStreams, beganAt: number, onFault: (error: ToolkitError) => void) {
    this.child = child;
    const quiet = setTimeout(() => {
      const fault = !this.hasAnswered && this.#stdout.length < KEPT_BYTES && framingFault(this.#stdout);
      if (fault)
        onFault(new ToolkitError({ code: BAD_FRAMING, blame: 'peer', ...fault, details: { stdout: this.stdout } }));
    }, QUIET_MS).unref();
    child.on('spawn', () => {
      this.spawnMs = performance.now() - beganAt;
    });
    child.stderr.on('data', (chunk: Buffer) => {
      if (!this.hasAnswered) this.stderrBytes += chunk.length;
    });
    child.stdout.on('data', (chunk: Buffer) => {
      this.firstByteMs ??= performance.now() - beganAt;
      if (this.#stdout.length < KEPT_BYTES) this.#stdout = Buffer.concat([this.#stdout, chunk]);
      quiet.refresh();
    });
  }

  /** Its start, lines or not. */
  get stdout(): string {
    return this.#stdout.toString().trim();
  }
}
