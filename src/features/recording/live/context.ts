import type { ConnectOptions } from '../../../client/connect.ts';
import type { ParsedTarget } from '../../../targets/target.ts';
import type { Tap, TransportName } from '../../../transport/transport.ts';
import type { Bindings } from '../compare/bindings.ts';
import type { Comparer, Where } from '../compare/comparer.ts';
import type { RecordedSession, Step } from '../script/model.ts';
import type { Script } from '../script/script.ts';
import type { EventCursors } from './events.ts';

/** The live server, and how to reach it. */
export interface Destination {
  target: ParsedTarget;
  options: Pick<ConnectOptions, 'era' | 'protocol' | 'timeoutMs' | 'maxTimeMs' | 'onWire' | 'onWarning' | 'signal'>;
  /** Returns a tap for each transport that replays a recorded session. */
  onTransport?: ((session: RecordedSession, transport: TransportName) => Tap) | undefined;
}

/** What every part of one replay shares. */
export interface Context extends Destination {
  script: Script;
  bindings: Bindings;
  comparer: Comparer;
  cursors: EventCursors;
  /** The tools that were not allowed and that the live server did not list at first. */
  missing: ReadonlySet<string>;
  /** Unique to this replay. */
  nonce: string;
  /** Counts something that was not compared, so that the report can say so. */
  skip(what: string): void;
}

export const whereOf = (step: Step, line = step.answer?.line ?? step.request.line, mayModify = false): Where => ({
  method: step.method,
  subject: step.subject,
  anchor: step.request.line,
  line,
  mayModify,
});

/** For a message that belongs to no step. */
export function whereOfLine(method: string, line: number, mayModify = false): Where {
  return { method, subject: undefined, line, anchor: line, mayModify };
}
