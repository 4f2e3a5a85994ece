// One run of `doctor` or `conformance` from the page, with the frames that it exchanged.
import type { Report } from '../../../checks/report/report.ts';
import type { TranscriptEvent } from '../../../checks/transcript.ts';
import { usageError } from '../../../common/errors.ts';
import { memoizeWeakly } from '../../../common/memoize.ts';
import type { TransportName } from '../../../transport/transport.ts';
import type { ExplorerSession } from '../../explorer/session.ts';
import { Timeline } from '../../timeline/timeline.ts';
import { epochOf } from '../watch/sources.ts';

export const COMMANDS = ['doctor', 'conformance'] as const;
export type Command = (typeof COMMANDS)[number];

export class CheckRun {
  readonly at = Date.now();
  readonly timeline = new Timeline();
  status: 'running' | 'stopping' | 'done' | 'failed' | 'cancelled' = 'running';
  /** What it is doing now. Only `conformance` knows how many checks it has. */
  progress: { title: string; revision?: string; done?: number; total?: number } = { title: 'Connecting' };
  report: Report | undefined;
  error: unknown;
  tookMs: number | undefined;
  /** The server was started while the page's own copy of it was running. */
  wasSecondCopy = false;
  ended: Promise<void> = Promise.resolve();
  readonly changed: () => void;
  readonly #stop = new AbortController();

  constructor(changed: () => void) {
    this.changed = changed;
    // The report has the findings. Passive checks would blame the server for frames that a check provoked.
    this.timeline.inspectWith(() => () => []);
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  get isOver(): boolean {
    return this.status !== 'running' && this.status !== 'stopping';
  }

  readonly watch = (transport: TransportName): ((event: TranscriptEvent) => void) => {
    const add = this.timeline.open(transport);
    return (event) => {
      if (event.kind === 'stderr' || this.isOver) return;
      add({ ...event, at: epochOf(performance.now()) });
      this.changed();
    };
  };

  /** Never rejects. */
  async perform(work: () => Promise<Report>): Promise<void> {
    try {
      const report = await work();
      // Cancelling closes the connections, and what the checks make of that is not the server's fault.
      if (!this.signal.aborted) this.report = report;
    } catch (error) {
      if (!this.signal.aborted) this.error = error;
    }
    this.status = this.signal.aborted ? 'cancelled' : this.report ? 'done' : 'failed';
    this.tookMs = Date.now() - this.at;
    this.changed();
  }

  cancel(): void {
    if (this.isOver) return;
    this.status = 'stopping';
    this.#stop.abort(usageError('stopped', 'The run was cancelled.', 'Run it again.'));
  }
}

/** The last run of each. */
export const runsOf = memoizeWeakly((_session: ExplorerSession): Partial<Record<Command, CheckRun>> => ({}));
