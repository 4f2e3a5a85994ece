// What a recording means, in terms that both eras share. Messages stay in the file: these only say where they are.
import type { JsonObject } from '../../../common/json.ts';
import type { Revision } from '../../../protocol/revisions.ts';
import type { Implementation } from '../../../protocol/shapes/base.ts';

export interface Place {
  line: number;
  /** The position in a batch. */
  index: number;
  /** Milliseconds since the conversation began. */
  at: number;
}

/** One client speaking one revision to one server. A conversation usually holds one. */
export interface RecordedSession {
  conversation: string;
  /** The line of its first request. */
  line: number;
  /** Unknown if the handshake failed. */
  revision: Revision | undefined;
  capabilities: JsonObject;
  client?: Implementation | undefined;
  server?: Implementation | undefined;
  greeting?: Step;
  /** Questions that belong to no call, or to one of several. */
  looseAsks: Ask[];
  /** Requests of the server's that come as often as it likes, such as `roots/list`. */
  routineAsks: Ask[];
  /** The most verbose level that a modern request asked for. */
  logLevel?: string;
  hasLogs?: true;
  hasNotices?: true;
  /** The position of its last moment. */
  last: number;
}

/** A request, with all its rounds and the polls of its task. */
export interface Step {
  session: RecordedSession;
  method: string;
  /** The tool, prompt or resource. */
  subject: string | undefined;
  request: Place;
  /** The message that holds its outcome. */
  answer: Place | undefined;
  asks?: Ask[];
  /** What the server told after this step began and before the next one did, and this step's progress. */
  notices?: Notice[];
  task?: TaskTrace;
  cancelled?: true;
  /** It never reached the server proper, as when HTTP turned it away. */
  dropped?: true;
}

export interface TaskTrace {
  id: string;
  status: string;
  /** Absent if another conversation made it. */
  created?: Place;
}

/** A question, or another request from the server. */
export interface Ask {
  session: RecordedSession;
  method: string;
  place: Place;
  /** Its key in `inputRequests`. A request of its own has none. */
  key: string | undefined;
  answer?: Place;
  owner?: Step | undefined;
  /** Several calls were open, so `owner` is a guess. */
  isLoose?: true;
  inTask?: true | undefined;
  /** The client made other requests before it answered. */
  waits?: true;
}

export interface Notice {
  session: RecordedSession;
  method: string;
  place: Place;
  step: Step | undefined;
  /** Whether a client hears it depends on when it connects or leaves. */
  isAmbient: boolean;
}

/** Something that a replay does or waits for. In the order of the file, these are the causal order. */
export type Moment =
  | { kind: 'start' | 'end' | 'created'; step: Step }
  | { kind: 'cancel'; step: Step; at: number }
  | { kind: 'asked' | 'answered'; ask: Ask }
  | { kind: 'notice'; notice: Notice }
  | { kind: 'tell'; session: RecordedSession; method: string; place: Place }
  | { kind: 'noise'; conversation: string; from: 'client' | 'server'; place: Place };

/** How a step ended. `task` is for a task whose result was not fetched, and `failure` for no answer at all. */
export type Outcome =
  { result: JsonObject } | { error: JsonObject } | { task: { status: string } } | { failure: string };

export function sessionOf(moment: Moment): RecordedSession | undefined {
  if ('step' in moment) return moment.step.session;
  if ('ask' in moment) return moment.ask.session;
  if ('notice' in moment) return moment.notice.session;
  return 'session' in moment ? moment.session : undefined;
}

export const labelOf = ({ method, subject }: Pick<Step, 'method' | 'subject'>): string =>
  subject === undefined ? method : `${method} ${subject}`;

export const isGreeting = (method: string): boolean => method === 'initialize' || method === 'server/discover';
export const isPlayable = (step: Step): boolean => !step.dropped && step.session.revision !== undefined;

export const PROGRESS = 'notifications/progress';
export const LOG = 'notifications/message';
export const LISTEN = 'subscriptions/listen';
export const ROOTS = 'roots/list';
