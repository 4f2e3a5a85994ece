// One server process: its raw output, and the connections that use it in turn.
import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { ToolkitError } from '../../../common/errors.ts';
import type { Command } from '../../../transport/start-command.ts';
import { StdioTransport } from '../../../transport/stdio.ts';
import type { Tap, Transport } from '../../../transport/transport.ts';
import type { TrafficLog } from '../traffic-log.ts';
import { BAD_FRAMING, framingFault, LENGTH_FRAMED_OPENING } from './framing.ts';

const KEPT_BYTES = 64 * 1024;
/** How long to wait for a newline that is written separately from its message. */
const QUIET_MS = 1_000;

export class ServerProcess {
  readonly transport: StdioTransport;
  spawnMs: number | undefined;
  firstByteMs: number | undefined;
  /** Counted until the first response. */
  stderrBytes = 0;
  hasAnswered = false;
  #stdout = Buffer.alloc(0);
  #tap: Tap | undefined;
  #lost: ToolkitError | undefined;
  #wasSentHeaders = false;

  constructor(command: Command, onWire: Tap | undefined, onFault: (error: ToolkitError) => void) {
    const began = performance.now();
    const onStart = (child: ChildProcessWithoutNullStreams): void => this.#watch(child, began, onFault);
    this.transport = new StdioTransport({ ...command, onStart }, (event) => {
      onWire?.(event);
      this.#tap?.(event);
    });
  }

  /** The beginning of the raw output, including incomplete lines. */
  get stdout(): string {
    return this.#stdout.toString().trim();
  }

  /** The process is still in use after it was sent Content-Length headers, which may confuse a correct server. */
  get isTainted(): boolean {
    return this.#wasSentHeaders && !this.#isEnding;
  }

  /** The headers may have caused the exit, so the results of this start are discarded. */
  get diedAfterHeaders(): boolean {
    return this.#wasSentHeaders && this.#lost !== undefined;
  }

  get #isEnding(): boolean {
    return this.transport.pipes.stdin.writableEnded;
  }

  /** A transport for one connection. Closing it calls `close` instead of ending the process. */
  newConnection(traffic: TrafficLog, close: () => Promise<void>): Transport {
    if (this.#lost) throw this.#lost;
    const { transport } = this;
    const wrapper: Transport = {
      transport: 'stdio',
      onFrame: () => {},
      onLost: () => {},
      send: (frame) => transport.send(frame),
      evidence: () => transport.evidence(),
      close,
    };
    transport.onFrame = (frame) => wrapper.onFrame(frame);
    transport.onLost = (error) => {
      this.#lost = error;
      wrapper.onLost(error);
    };
    const checker = traffic.checker.watch('stdio');
    const note = traffic.frameTap(() => {
      this.hasAnswered = true;
    });
    this.#tap = (event) => {
      if (!this.#wasSentHeaders) checker(event);
      note(event);
    };
    return wrapper;
  }

  /** From now on, the passive checks see only what the process prints as it exits. */
  takeTransport(): StdioTransport | undefined {
    const tap = this.#tap;
    this.#tap = (event) => {
      if (this.#isEnding && event.kind === 'received' && !event.frame.includes('"jsonrpc"')) tap?.(event);
    };
    return this.#lost || this.#isEnding ? undefined : this.transport;
  }

  /** A silent server may be waiting for a Content-Length header. One that is only slow reads these bytes last. */
  tryLengthFraming(): void {
    if (this.hasAnswered || this.#lost || this.#isEnding) return;
    this.#wasSentHeaders = true;
    this.transport.write(Buffer.from(LENGTH_FRAMED_OPENING));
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
