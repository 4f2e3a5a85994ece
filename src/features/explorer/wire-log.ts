// What has crossed the links of a session, kept so that it can be looked at, and saved as a recording after the fact.
import { usageError } from '../../common/errors.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import type { Tap, TransportName, WireEvent } from '../../transport/transport.ts';
import type { Recorder, Watcher } from '../recording/record/recorder.ts';
import { History } from './history.ts';

interface Opened {
  transport: TransportName;
  at: number;
  /** Set once the link is being saved. */
  watcher?: Watcher;
}

export interface Crossing {
  /** On the clock of `performance.now()`, which starts with the process. */
  at: number;
  event: WireEvent;
  link: Opened;
}

export class Wire {
  readonly history = new History<Crossing>();
  /** The recording that the conversation goes to. */
  path: string | undefined;
  #recorder: Recorder | undefined;

  tap(transport: TransportName): Tap {
    const link = { transport, at: performance.now() };
    return (event) => {
      if (event.kind === 'stderr') return;
      const crossing = { at: performance.now(), event, link };
      this.history.add(crossing, 'frame' in event ? event.frame.length : 0);
      this.#record(crossing);
    };
  }

  /** Throws why the conversation cannot be saved, if it cannot. */
  checkCanSave(): void {
    if (this.path !== undefined)
      throw usageError('explorer.recording', `It is being saved to ${this.path}.`, 'That goes on until you quit.');
    if (!this.history.isWhole)
      throw usageError(
        'explorer.too-long',
        'The start of the conversation is no longer kept.',
        'To save one this long, start with --record FILE.',
      );
  }

  /** Saves all that has been said, and from then on all that is. */
  async save(path: string, secrets: Redactor, warn: (message: string) => void): Promise<void> {
    const { Recorder } = await import('../recording/record/recorder.ts');
    this.checkCanSave();
    this.#recorder = new Recorder(path, secrets, undefined, warn);
    this.path = path;
    for (const crossing of this.history.items) this.#record(crossing);
  }

  /** Throws if any of the recording could not be written. */
  close(): void {
    this.#recorder?.close();
  }

  #record({ at, event, link }: Crossing): void {
    link.watcher ??= this.#recorder?.conversation(link.transport, { began: link.at });
    link.watcher?.({ ...event, at: at - link.at });
  }
}
