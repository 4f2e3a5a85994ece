// The model of a recording, the same for both eras. Messages stay in the file, and the model holds their positions.
import type { JsonObject } from '../../../common/json.ts';
import type { Revision } from '../../../protocol/revisions.ts';
import type { Implementation } from '../../../protocol/shapes/base.ts';

export interface MessagePosition {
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
  handshake?: Step;
  /** Input requests that belong to no call, or that could belong to several. */
  unattributedRequests: ServerRequest[];
  /** Requests that the server may send at any time, such as `roots/list`. */
  backgroundRequests: ServerRequest[];
  /** The most verbose level that a modern request asked for. */
  logLevel?: string;
  hasLogs?: true;
  hasNotifications?: true;
  /** The index of its last event. */
  last: number;
}

/** A request, with all its rounds and the polls of its task. */
export interface Step {
  session: RecordedSession;
  method: string;
  /** The tool, prompt or resource. */
  subject: string | undefined;
  request: MessagePosition;
  /** The message that holds its outcome. */
  answer: MessagePosition | undefined;
  serverRequests?: ServerRequest[];
  /** This step's progress, and the other notifications between its start and the next step's. */
  notifications?: RecordedNotification[];
  /** `created` is absent if another conversation made the task. */
  task?: { id: string; status: string; created?: MessagePosition };
  cancelled?: true;
  /** It was rejected before the server handled it, as by an HTTP error. */
  dropped?: true;
}

/** An input request, or any other request from the server. */
export interface ServerRequest {
  session: RecordedSession;
  method: string;
  position: MessagePosition;
  /** Its key in `inputRequests`. A legacy JSON-RPC request has none. */
  key: string | undefined;
  answer?: MessagePosition;
  owner?: Step | undefined;
  /** Several calls were open, so `owner` is a guess. */
  isUnattributed?: true;
  inTask?: true | undefined;
  /** The client made other requests before it answered. */
  waits?: true;
}

export interface RecordedNotification {
  session: RecordedSession;
  method: string;
  position: MessagePosition;
  step: Step | undefined;
  /** The `events/stream` that carried it. */
  stream?: Step | undefined;
  /** Whether a client receives it depends on when it connects or disconnects. */
  isIncidental: boolean;
}

/** Something that a replay does or waits for. In the order of the file, these are the causal order. */
export type ScriptEvent =
  | { kind: 'start' | 'end' | 'created'; step: Step }
  | { kind: 'cancel'; step: Step; at: number }
  | { kind: 'serverRequest' | 'clientResponse'; serverRequest: ServerRequest }
  | { kind: 'serverNotification'; notification: RecordedNotification }
  | { kind: 'clientNotification'; session: RecordedSession; method: string; position: MessagePosition }
  | { kind: 'malformed'; conversation: string; from: 'client' | 'server'; position: MessagePosition };

/** How a step ended. `task` is for a task whose result was not fetched, and `failure` for no answer at all. */
export type Outcome =
  { result: JsonObject } | { error: JsonObject } | { task: { status: string } } | { failure: string };

export function sessionOf(scriptEvent: ScriptEvent): RecordedSession | undefined {
  if ('step' in scriptEvent) return scriptEvent.step.session;
  if ('serverRequest' in scriptEvent) return scriptEvent.serverRequest.session;
  if ('notification' in scriptEvent) return scriptEvent.notification.session;
  return 'session' in scriptEvent ? scriptEvent.session : undefined;
}

export const labelOf = ({ method, subject }: Pick<Step, 'method' | 'subject'>): string =>
  subject === undefined ? method : `${method} ${subject}`;

export const isHandshake = (method: string): boolean => method === 'initialize' || method === 'server/discover';
export const isPlayable = (step: Step): boolean => !step.dropped && step.session.revision !== undefined;

export const PROGRESS = 'notifications/progress';
export const LOG = 'notifications/message';
export const LISTEN = 'subscriptions/listen';
export const ROOTS = 'roots/list';
