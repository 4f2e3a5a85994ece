import type { Writable } from 'node:stream';
import type { LongFrame } from '../protocol/jsonrpc.ts';

const LINE_FEED = 0x0a;
const EDGE_BYTES = 512;

const isBlank = (line: Buffer): boolean => line.every((byte) => byte === 0x20 || byte === 0x0d || byte === 0x09);

interface LineHandlers {
  line(bytes: Buffer): void;
  /** Called when a line passes the limit. The rest of it is not kept. */
  overflow?(): void;
  /** Called at the end of such a line, with its first and last bytes. */
  skipped?(start: Buffer, end: Buffer): void;
}

/** Splits on the LF byte before decoding, so that neither a character split across chunks nor U+2028 can break a line. */
export class LineReader {
  readonly #maxBytes: number;
  readonly #handlers: LineHandlers;
  #pieces: Buffer[] = [];
  #bytes = 0;

  constructor(maxBytes: number, handlers: LineHandlers) {
    this.#maxBytes = maxBytes;
    this.#handlers = handlers;
  }

  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(LINE_FEED); end !== -1; end = chunk.indexOf(LINE_FEED, start)) {
      this.#add(chunk.subarray(start, end));
      this.endLine();
      start = end + 1;
    }
    if (start < chunk.length) this.#add(chunk.subarray(start));
  }

  /** Also call this at the end of the input: the last line may lack its newline. */
  endLine(): void {
    const pieces = this.#pieces;
    const tooLong = this.#bytes > this.#maxBytes;
    this.#pieces = [];
    this.#bytes = 0;
    if (tooLong) {
      this.#handlers.skipped?.(pieces[0] as Buffer, pieces[1] as Buffer);
      return;
    }
    const line = pieces.length > 1 ? Buffer.concat(pieces) : pieces[0];
    if (line && !isBlank(line)) this.#handlers.line(line);
  }

  #add(piece: Buffer): void {
    const wasTooLong = this.#bytes > this.#maxBytes;
    this.#bytes += piece.length;
    this.#pieces.push(piece);
    if (this.#bytes <= this.#maxBytes) return;
    const start = wasTooLong
      ? (this.#pieces[0] as Buffer)
      : Buffer.concat(this.#pieces, Math.min(this.#bytes, EDGE_BYTES));
    const end = Buffer.concat(this.#pieces.slice(wasTooLong ? 1 : -EDGE_BYTES)).subarray(-EDGE_BYTES);
    this.#pieces = [start, end];
    if (!wasTooLong) this.#handlers.overflow?.();
  }
}

const JOIN_CHARACTERS = 64 * 1024;

/** Joins the frames of one turn of the event loop into one write. */
export class LineWriter {
  readonly #output: Writable;
  #pending = '';

  constructor(output: Writable) {
    this.#output = output;
  }

  write(frame: string | LongFrame): void {
    if (this.#pending === '') setImmediate(this.flush);
    if (typeof frame === 'string') this.#pending += `${frame}\n`;
    else {
      const [head, result, end] = frame.pieces;
      this.#output.write(this.#pending + head);
      this.#output.write(result);
      this.#pending = `${end}\n`;
    }
    if (this.#pending.length > JOIN_CHARACTERS) this.flush();
  }

  readonly flush = (): void => {
    if (this.#pending === '') return;
    this.#output.write(this.#pending);
    this.#pending = '';
  };

  /** Resolves once everything has been written, or the reader has closed the pipe. */
  drained(): Promise<void> {
    this.flush();
    return new Promise((resolve) => this.#output.write('', () => resolve()));
  }
}
