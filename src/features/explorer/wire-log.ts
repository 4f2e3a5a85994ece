// The traffic of an explorer session, kept to be viewed and to be saved later as a recording.
import { usageError } from '../../common/errors.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import type { Ending, Tap, TransportName, WireEvent } from '../../transport/transport.ts';
import type { Recorder, Watcher } from '../recording/record/recorder.ts';
import { History } from './history.ts';

interface Connection {
  transport: TransportName;
  at: number;
  /** Set once this connection is being recorded. */
  watcher?: Watcher;
}

export interface WireEntry {
  /** On the clock of `performance.now()`, which starts with the process. */
  at: number;
  event: WireEvent;
  connection: Connection;
  /** What ended between this entry and the next. */
  endings?: EndingEntry[];
}

export type EndingEntry = Pick<WireEntry, 'at' | 'connection'> & { event: Ending };

export class WireLog {
  readonly history = new History<WireEntry>();
  /** The file being recorded to, if any. */
  path: string | undefined;
  onEntry: ((entry: WireEntry | EndingEntry) => void) | undefined;
  #recorder: Recorder | undefined;

  tap(transport: TransportName): Tap {
    const connection = { transport, at: performance.now() };
    const tap: Tap = (event) => {
      if (event.kind === 'stderr') return;
      const entry = { at: performance.now(), event, connection };
      this.history.add(entry, 'frame' in event ? event.frame.length : 0);
      this.#record(entry);
      this.onEntry?.(entry);
    };
    tap.onEnd = (event) => {
      const entry = { at: performance.now(), event, connection };
      const last = this.history.items.at(-1);
      if (last) last.endings = [...(last.endings ?? []), entry];
      this.#record(entry);
      this.onEntry?.(entry);
    };
    return tap;
  }

  /** All that is kept, with the endings in their places. */
  get entries(): (WireEntry | EndingEntry)[] {
    return this.history.items.flatMap((entry) => [entry, ...(entry.endings ?? [])]);
  }

  /** Throws if the conversation cannot be saved. */
  checkCanSave(): void {
    if (this.path !== undefined)
      throw usageError(
        'explorer.recording',
        `It is being saved to ${this.path}.`,
        'The recording continues until you quit.',
      );
    if (!this.history.isWhole)
      throw usageError(
        'explorer.too-long',
        'The start of the conversation is no longer kept.',
        'To save one this long, start with --record FILE.',
      );
  }

  /** Saves the traffic so far, and records all that follows. */
  async save(path: string, secrets: Redactor, warn: (message: string) => void): Promise<void> {
    const { Recorder } = await import('../recording/record/recorder.ts');
    this.checkCanSave();
    this.#recorder = new Recorder(path, secrets, undefined, warn);
    this.path = path;
    for (const entry of this.entries) this.#record(entry);
  }

  /** Throws if any of the recording could not be written. */
  close(): void {
    this.#recorder?.close();
  }

  #record({ at, event, connection }: WireEntry | EndingEntry): void {
    connection.watcher ??= this.#recorder?.conversation(connection.transport, { began: connection.at });
    const timed = { ...event, at: at - connection.at };
    if (timed.kind === 'end') connection.watcher?.onEnd?.(timed);
    else connection.watcher?.(timed);
  }
}
