// One start of a server: its raw output, and the conversations that it has, one after another.
import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { ToolkitError } from '../../../common/errors.ts';
import { type Command, StdioTransport } from '../../../transport/stdio.ts';
import type { Tap, Transport } from '../../../transport/transport.ts';
import type { Witness } from '../witness.ts';
import { BAD_FRAMING, framingFault, LENGTH_FRAMED_OPENING } from './framing.ts';

const KEPT_BYTES = 64 * 1024;
/** A newline that is written apart from its message follows sooner than this. */
const QUIET_MS = 1_000;

export class ServerProcess {
  readonly link: StdioTransport;
  spawnMs: number | undefined;
  firstByteMs: number | undefined;
  /** Up to its first answer. */
  stderrBytes = 0;
  hasAnswered = false;
  #stdout = Buffer.alloc(0);
  #tap: Tap | undefined;
  #lost: ToolkitError | undefined;
  #wasSentHeaders = false;

  constructor(command: Command, onWire: Tap | undefined, onFault: (error: ToolkitError) => void) {
    const began = performance.now();
    const onStart = (child: ChildProcessWithoutNullStreams): void => this.#watch(child, began, onFault);
    this.link = new StdioTransport({ ...command, onStart }, (event) => {
      onWire?.(event);
      this.#tap?.(event);
    });
  }

  /** Its start, lines or not. */
  get stdout(): string {
    return this.#stdout.toString().trim();
  }

  /** It is still in use, after bytes that a sound server may take amiss. */
  get isSpoilt(): boolean {
    return this.#wasSentHeaders && !this.#isEnding;
  }

  /** Those bytes may be what ended it, so nothing that came of this start counts. */
  get diedAfterHeaders(): boolean {
    return this.#wasSentHeaders && this.#lost !== undefined;
  }

  get #isEnding(): boolean {
    return this.link.pipes.stdin.writableEnded;
  }

  /** A link for one conversation. */
  lend(witness: Witness, close: () => Promise<void>): Transport {
    if (this.#lost) throw this.#lost;
    const { link } = this;
    const loan: Transport = {
      transport: 'stdio',
      onFrame: () => {},
      onLost: () => {},
      send: (frame) => link.send(frame),
      evidence: () => link.evidence(),
      close,
    };
    link.onFrame = (frame) => loan.onFrame(frame);
    link.onLost = (error) => {
      this.#lost = error;
      loan.onLost(error);
    };
    const judge = witness.judge.watch('stdio');
    const note = witness.frameTap(() => {
      this.hasAnswered = true;
    });
    this.#tap = (event) => {
      if (!this.#wasSentHeaders) judge(event);
      note(event);
    };
    return loan;
  }

  /** From now on, only what it prints as it exits is judged. */
  handOver(): StdioTransport | undefined {
    const tap = this.#tap;
    this.#tap = (event) => {
      if (this.#isEnding && event.kind === 'received' && !event.frame.includes('"jsonrpc"')) tap?.(event);
    };
    return this.#lost || this.#isEnding ? undefined : this.link;
  }

  /** A silent server may be waiting for a length header. One that is only slow comes to these bytes last. */
  tryLengthFraming(): void {
    if (this.hasAnswered || this.#lost || this.#isEnding) return;
    this.#wasSentHeaders = true;
    this.link.write(Buffer.from(LENGTH_FRAMED_OPENING));
  }

  #watch(child: ChildProcessWithoutNullStreams, began: number, onFault: (error: ToolkitError) => void): void {
    const quiet = setTimeout(() => {
      const fault = !this.hasAnswered && this.#stdout.length < KEPT_BYTES && framingFault(this.#stdout.toString());
      if (fault)
        onFault(new ToolkitError({ code: BAD_FRAMING, blame: 'peer', ...fault, details: { stdout: this.stdout } }));
    }, QUIET_MS).unref();
    child.on('spawn', () => {
      this.spawnMs = performance.now() - began;
    });
    child.stderr.on('data', (chunk: Buffer) => {
      if (!this.hasAnswered) this.stderrBytes += chunk.length;
    });
    child.stdout.on('data', (chunk: Buffer) => {
      this.firstByteMs ??= performance.now() - began;
      if (this.#stdout.length < KEPT_BYTES) this.#stdout = Buffer.concat([this.#stdout, chunk]);
      quiet.refresh();
    });
  }
}
