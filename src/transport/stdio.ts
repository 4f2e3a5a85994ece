import { isUtf8 } from 'node:buffer';
import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { ToolkitError } from '../common/errors.ts';
import { settlesWithin } from '../common/eventually.ts';
import { formatBytes, limits } from '../common/limits.ts';
import type { Frame } from '../protocol/jsonrpc.ts';
import { LineReader } from './lines.ts';
import { ProcessTree } from './process-tree.ts';
import { reapOnDeath } from './reaper.ts';
import { type Command, notStarted, startCommand } from './start-command.ts';
import type { Tap, Transport } from './transport.ts';
import { CLOSED_BY_CLIENT } from './transport.ts';

const STDERR_TAIL_CHARACTERS = 4_000;
/** How long a server gets to exit after its stdin closes, and again after SIGTERM. */
const GRACE_MS = 1_000;
/** A grandchild can keep the pipes open after the server has exited, so we wait only this long for its remaining output. */
const LAST_OUTPUT_MS = 150;

/** The process id of each server that has not been stopped yet. */
const running = new Map<StdioTransport, number>();

function killRunning(): void {
  for (const transport of running.keys()) transport.kill();
  reapOnDeath([]);
}

function track(transport: StdioTransport, pid: number): void {
  if (running.size === 0) process.on('exit', killRunning);
  running.set(transport, pid);
  reapOnDeath([...running.values()]);
}

function untrack(transport: StdioTransport): void {
  running.delete(transport);
  reapOnDeath([...running.values()]);
  if (running.size === 0) process.off('exit', killRunning);
}

/** The stdio transport to a server that we start. Closing it stops the server's whole process tree. */
export class StdioTransport implements Transport {
  readonly transport = 'stdio';
  onFrame: Transport['onFrame'] = () => {};
  onLost: Transport['onLost'] = () => {};
  /** Known after `close()`: the server exited when its stdin closed, without a signal. */
  exitedOnEof = false;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #tap: Tap | undefined;
  readonly #exited: Promise<unknown>;
  readonly #tree: ProcessTree;
  #stderr = '';
  #closing: Promise<void> | undefined;
  #lost = false;
  #hasSentMessage = false;

  constructor(command: Command, tap?: Tap) {
    const child = startCommand(command);
    this.#child = child;
    this.#tree = new ProcessTree(child);
    this.#tap = tap;
    if (child.pid !== undefined) track(this, child.pid);
    command.onStart?.(child);

    const reader = new LineReader(limits.replyBytes, {
      line: (bytes) => {
        const frame = bytes.toString();
        this.#hasSentMessage ||= frame.includes('"jsonrpc"');
        tap?.(isUtf8(bytes) ? { kind: 'received', frame } : { kind: 'received', frame, notUtf8: true });
        this.onFrame(frame);
      },
      overflow: () =>
        this.#reportLost(
          'server.reply-too-large',
          `The server wrote a line over the limit of ${formatBytes(limits.replyBytes)}.`,
          'Have it page large results, and end each message with a newline.',
        ),
    });
    child.stdout.on('data', (chunk: Buffer) => reader.push(chunk)).on('end', () => reader.endLine());
    // Always read stderr, or a server that logs a lot would block on a full pipe.
    const decoder = new TextDecoder();
    child.stderr.on('data', (chunk: Buffer) => {
      this.#stderr = (this.#stderr + decoder.decode(chunk, { stream: true })).slice(-2 * STDERR_TAIL_CHARACTERS);
    });
    if (tap) {
      // Whole lines, so that no secret is cut in two before it can be redacted.
      const log = new LineReader(limits.unreadBytes, {
        line: (line) => tap({ kind: 'stderr', text: line.toString() }),
      });
      child.stderr.on('data', (chunk: Buffer) => log.push(chunk)).on('end', () => log.endLine());
    }
    // A failed write means that the server has exited, and the `exit` event gives the better error.
    child.stdin.on('error', () => {});

    this.#exited = new Promise((resolve) => child.on('exit', resolve).on('error', resolve));
    const pipesClosed = new Promise((resolve) => child.on('close', resolve));
    child.on('error', (error) => {
      const { code, message, fix } = notStarted(command, error);
      this.#reportLost(code, message, fix);
    });
    const silentFix = (): string =>
      this.#hasSentMessage
        ? 'It worked until then, so look for the cause in what it was last asked.'
        : 'Check that this command starts an MCP server on stdio.';
    child.on('exit', async (code, signal) => {
      await settlesWithin(LAST_OUTPUT_MS, pipesClosed);
      const how = signal ? `was ended by ${signal}` : `exited with code ${code}`;
      this.#reportLost(
        'server.exited',
        `The server ${how}.`,
        this.#stderr.trim()
          ? 'Its stderr should say why. Run the same command by hand to see all of it.'
          : `It wrote nothing to stderr. ${silentFix()}`,
      );
      // What it started must not outlive it, and its id must be forgotten before another process gets it.
      void this.close();
    });
    child.stdout.on('end', async () => {
      if (await settlesWithin(GRACE_MS, this.#exited)) return;
      this.#reportLost('server.exited', 'The server closed its stdout.', silentFix());
    });
  }

  /** For a proxy, which forwards raw bytes whether or not they form lines. */
  get pipes(): Pick<ChildProcessWithoutNullStreams, 'stdin' | 'stdout' | 'stderr'> {
    return this.#child;
  }

  async send(frame: Frame): Promise<undefined> {
    this.#tap?.({ kind: 'sent', frame: frame.toString() });
    const { stdin } = this.#child;
    // Frames sent in the same tick are written in one system call.
    if (!stdin.writableCorked) {
      stdin.cork();
      process.nextTick(() => stdin.uncork());
    }
    stdin.write(typeof frame === 'string' ? `${frame}\n` : Buffer.concat([frame, Buffer.from('\n')]));
  }

  drained(): Promise<unknown> {
    return new Promise((resolve) => this.#child.stdin.write('', resolve));
  }

  /** Writes raw bytes, with no framing and without calling the tap, to test how a server reads its input. */
  write(bytes: Uint8Array): void {
    this.#child.stdin.write(bytes);
  }

  /** Closes only the server's input, and resolves when the server has exited. */
  endInput(): Promise<unknown> {
    this.#tree.findDescendants();
    this.#child.stdin.end();
    return this.#exited;
  }

  evidence(): Record<string, unknown> {
    const tail = this.#stderr.slice(-STDERR_TAIL_CHARACTERS);
    // A line that was cut could hold half a secret, which redaction would no longer recognise.
    const stderr = (tail.length < this.#stderr.length ? tail.replace(/^.*\n|^\S*/, '') : tail).trim();
    return { stderr: stderr || undefined, exitCode: this.#child.exitCode ?? undefined };
  }

  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  kill(): void {
    this.#tree.kill();
  }

  async #shutDown(): Promise<void> {
    this.exitedOnEof = (await settlesWithin(GRACE_MS, this.endInput())) && !this.#lost;
    if (this.#tree.signal('SIGTERM')) {
      const giveUpAt = Date.now() + GRACE_MS;
      while (this.#tree.signal(0) && Date.now() < giveUpAt) await sleep(10);
      this.kill();
    }
    this.#child.stdout.destroy();
    this.#child.stderr.destroy();
    untrack(this);
    if (!this.#lost) this.#tap?.onEnd?.(CLOSED_BY_CLIENT);
  }

  #reportLost(code: string, message: string, fix: string): void {
    if (this.#lost || this.#closing) return;
    this.#lost = true;
    this.#tap?.onEnd?.({ kind: 'end', by: 'server', reason: message });
    this.onLost(new ToolkitError({ code, blame: 'unreachable', message, fix, details: this.evidence() }));
  }
}
