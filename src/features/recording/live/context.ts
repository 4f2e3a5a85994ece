import type { ConnectOptions } from '../../../client/connect.ts';
import type { ParsedTarget } from '../../../targets/target.ts';
import type { Tap, TransportName } from '../../../transport/transport.ts';
import type { Bindings } from '../compare/bindings.ts';
import type { Comparer, Where } from '../compare/comparer.ts';
import type { RecordedSession, Step } from '../script/model.ts';
import type { Script } from '../script/script.ts';

/** The live server, and how to reach it. */
export interface Destination {
  target: ParsedTarget;
  options: Pick<ConnectOptions, 'era' | 'protocol' | 'timeoutMs' | 'maxTimeMs' | 'onWire' | 'onWarning' | 'signal'>;
  /** Gives a tap for each link that stands in for a recorded session. */
  onTransport?: ((session: RecordedSession, transport: TransportName) => Tap) | undefined;
}

/** What every part of one replay shares. */
export interface Context extends Destination {
  script: Script;
  bindings: Bindings;
  comparer: Comparer;
  /** The tools that were not allowed and that the live server did not list at first. */
  missing: ReadonlySet<string>;
  /** Tells this replay from any other. */
  nonce: string;
  /** Counts something that was not compared, so that the report can say so. */
  passOver(what: string): void;
}

export const whereOf = (step: Step, line = step.answer?.line ?? step.request.line, mayAct = false): Where => ({
  method: step.method,
  subject: step.subject,
  anchor: step.request.line,
  line,
  mayAct,
});

export interface Gate {
  opened: Promise<void>;
  open(): void;
}

/** Something to wait for that someone else brings about. */
export function gate(): Gate {
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}
