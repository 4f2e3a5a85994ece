// Reads the events of one conversation into steps: which message answers, continues or interrupts which.

import { dig, isObject, type JsonObject, objectOr } from '../../../common/json.ts';
import { isNumeric } from '../../../common/large-integer.ts';
import { textOf } from '../../../common/text.ts';
import { classifyEra } from '../../../protocol/eras/classify.ts';
import { modern, serverInfoOf } from '../../../protocol/eras/modern.ts';
import { HEADER } from '../../../protocol/headers.ts';
import { LOG_LEVELS, type LogLevel } from '../../../protocol/log-levels.ts';
import { eraOf, isRevisionOf, MODERN, NEWEST_LEGACY, type Revision } from '../../../protocol/revisions.ts';
import { type Implementation, META } from '../../../protocol/shapes/base.ts';
import type { Event } from '../file/format.ts';
import { ACTIVE, HEARTBEAT, STREAM } from './events.ts';
import {
  isHandshake,
  LISTEN,
  LOG,
  type MessagePosition,
  PROGRESS,
  type RecordedSession,
  ROOTS,
  type ScriptEvent,
  type Step,
} from './model.ts';
import { canonical, changesIn, identifyingParams, methodNamed } from './normalize.ts';
import { ServerRequestTracker } from './server-requests.ts';

/** A request on the wire. Several can be part of one step. */
interface Open {
  id: string;
  step: Step;
  method: string;
  params: JsonObject;
  http: number | undefined;
}

const POLLS = ['tasks/get', 'tasks/result', 'tasks/update'];
const TASK_NOTIFICATIONS = ['notifications/tasks', 'notifications/tasks/status'];
const ENDED = ['completed', 'failed', 'cancelled'];
/** After these errors a client corrects its request and sends it again. */
const RETRIED_ERRORS: unknown[] = [modern.faults.headerMismatch.code, modern.faults.unsupportedVersion.code];

const isId = (id: unknown): boolean => typeof id === 'string' || isNumeric(id);
const verbosity = (level: unknown): number => LOG_LEVELS.length - LOG_LEVELS.indexOf(level as LogLevel);

function roundKey(method: string, { inputResponses, requestState, ...params }: JsonObject): string {
  return canonical([method, identifyingParams(params)]);
}

export class StepBuilder {
  readonly #id: string;
  readonly #push: (scriptEvent: ScriptEvent) => void;
  readonly #sessions: RecordedSession[];
  readonly #serverRequests: ServerRequestTracker;
  readonly #open = new Map<string, Open>();
  readonly #exchanges = new Map<number, Open[]>();
  readonly #progressing = new Map<string, Step>();
  /** Steps that got `input_required`, by their method and params. */
  readonly #rounds = new Map<string, { step: Step; state: unknown }[]>();
  readonly #tasks = new Map<string, Step>();
  readonly #ended = new WeakSet<Step>();
  #modern: RecordedSession | undefined;
  #legacy: RecordedSession | undefined;
  #latest: Step | undefined;
  #headerRevision: unknown;
  #hasAnswers = false;
  /** A legacy server may request roots at any time, so its next log message may be about them and not about a call. */
  #hasNewRoots = false;

  /** Each session that it finds is added to `sessions`. */
  constructor(id: string, push: (scriptEvent: ScriptEvent) => void, sessions: RecordedSession[]) {
    this.#id = id;
    this.#push = push;
    this.#sessions = sessions;
    this.#serverRequests = new ServerRequestTracker(push);
  }

  add({ client, server, request, response, end, http, at }: Event, line: number): void {
    if (request) this.#headerRevision = request.headers[HEADER.version];
    const carried = (http !== undefined && this.#exchanges.get(http)) || [];
    // This is undone if the body turns out to hold a JSON-RPC response.
    if (response && response.status >= 300) for (const open of carried) this.#drop(open);
    if (end && http !== undefined) {
      for (const open of carried) if (end === 'client' && open.step.session === this.#modern) this.#cancel(open, at);
      this.#exchanges.delete(http);
    }
    const frame = client ?? server;
    if (frame === undefined) return;
    const from = client === undefined ? 'server' : 'client';
    for (const [index, message] of (Array.isArray(frame) ? frame : [frame]).entries()) {
      const position = { line, index, at };
      const isMessage =
        isObject(message) &&
        message.jsonrpc === '2.0' &&
        isObject(message.params ?? {}) &&
        (typeof message.method === 'string' || isObject(message.result) || isObject(message.error));
      if (!isMessage) this.#push({ kind: 'malformed', conversation: this.#id, from, position });
      else if (from === 'client') this.#fromClient(message, position, http);
      else this.#fromServer(message, position, carried);
    }
  }

  #fromClient(message: JsonObject, position: MessagePosition, http: number | undefined): void {
    const { id, method } = message;
    const params = objectOr(message.params);
    if (typeof method !== 'string')
      this.#hasNewRoots = this.#serverRequests.answerRequest(id, position)?.method === ROOTS || this.#hasNewRoots;
    else if (isId(id)) this.#request({ id: textOf(id), method, params, http }, position);
    else if (method === 'notifications/cancelled') this.#cancel(this.#open.get(textOf(params.requestId)), position.at);
    else if (method !== 'notifications/initialized' && this.#latest)
      this.#push({ kind: 'clientNotification', session: this.#latest.session, method, position });
  }

  #request(request: Omit<Open, 'step'>, position: MessagePosition): void {
    const { id, method, params, http } = request;
    const session = this.#sessionFor(method, params, position.line);
    const continued = POLLS.includes(method) ? this.#tasks.get(textOf(params.taskId)) : this.#resumed(method, params);
    const step = continued ?? this.#start(session, method, params, position);
    this.#serverRequests.answerRound(step, params.inputResponses, position);
    const open = { ...request, step };
    this.#open.set(id, open);
    if (http !== undefined) this.#exchanges.set(http, [...(this.#exchanges.get(http) ?? []), open]);
    const token = dig(params, '_meta', 'progressToken');
    if (isId(token)) this.#progressing.set(textOf(token), step);
  }

  #start(session: RecordedSession, method: string, params: JsonObject, request: MessagePosition): Step {
    const name =
      params[methodNamed(method)?.nameParam ?? ''] ?? (method.endsWith('subscribe') ? params.uri : undefined);
    const subject = typeof name === 'string' ? name : undefined;
    const step: Step = { session, method, subject, request, answer: undefined };
    if (POLLS.includes(method) && typeof params.taskId === 'string') this.#beginTask(step, params.taskId);
    if (method === LISTEN && Object.keys(changesIn(params.notifications)).length === 0) step.dropped = true;
    else this.#latest = step;
    this.#serverRequests.started(step);
    this.#push({ kind: 'start', step });
    return step;
  }

  #resumed(method: string, params: JsonObject): Step | undefined {
    if (params.inputResponses === undefined && params.requestState === undefined) return undefined;
    const key = roundKey(method, params);
    const waiting = this.#rounds.get(key) ?? [];
    const index = waiting.findLastIndex(({ state }) => state === params.requestState);
    const [round] = index === -1 ? [] : waiting.splice(index, 1);
    if (waiting.length === 0) this.#rounds.delete(key);
    return round?.step;
  }

  #sessionFor(method: string, params: JsonObject, line: number): RecordedSession {
    if (classifyEra({ params }) === 'modern') {
      const meta = objectOr(params._meta);
      const session = this.#modern ?? this.#newSession(line, MODERN, {}, meta[META.clientInfo]);
      this.#modern = session;
      Object.assign(session.capabilities, objectOr(meta[META.clientCapabilities]));
      const level = meta[META.logLevel];
      if (typeof level === 'string' && (!session.logLevel || verbosity(level) > verbosity(session.logLevel)))
        session.logLevel = level;
      return session;
    }
    if (method === 'initialize')
      this.#legacy = this.#newSession(line, undefined, params.capabilities, params.clientInfo);
    // The recording may have begun after the handshake.
    this.#legacy ??= this.#newSession(
      line,
      isRevisionOf('legacy', this.#headerRevision) ? this.#headerRevision : NEWEST_LEGACY,
    );
    return this.#legacy;
  }

  #newSession(line: number, revision: Revision | undefined, capabilities?: unknown, info?: unknown): RecordedSession {
    const client = isObject(info) ? (info as Implementation) : undefined;
    const common = { conversation: this.#id, line, unattributedRequests: [], backgroundRequests: [], last: 0 };
    const session = { ...common, revision, capabilities: objectOr(capabilities), client };
    this.#hasAnswers = false;
    this.#sessions.push(session);
    return session;
  }

  #fromServer(message: JsonObject, position: MessagePosition, carried: Open[]): void {
    const { id, method } = message;
    const params = objectOr(message.params);
    const sole = carried.length === 1 ? carried[0] : undefined;
    if (typeof method !== 'string') {
      const open = carried.find((each) => each.id === textOf(id)) ?? this.#open.get(textOf(id));
      const isOurs = open ?? (sole?.step.dropped ? undefined : sole);
      if (isOurs) this.#response(isOurs, message, position);
    } else if (!isId(id)) this.#notification(method, params, position, sole);
    else if (method !== 'ping' && this.#latest) {
      const task = this.#tasks.get(textOf(dig(params, '_meta', META.relatedTask, 'taskId')));
      this.#serverRequests.request(this.#latest.session, id, method, position, task ?? sole?.step);
    }
  }

  #response(open: Open, message: JsonObject, position: MessagePosition): void {
    const { step, method, params } = open;
    const result = isObject(message.error) ? undefined : objectOr(message.result);
    if (RETRIED_ERRORS.includes(dig(message, 'error', 'code'))) this.#drop(open);
    else if (method !== LISTEN) step.dropped &&= undefined;
    this.#forget(open);
    if (step.cancelled || step.dropped || ((method === LISTEN || (method === STREAM && step.answer)) && result)) return;
    if (isHandshake(method)) this.#handshakeAnswered(step, result, position);
    else if (!result) {
      if (method !== 'tasks/update') this.#end(step, position);
    } else if (result.resultType === 'input_required') {
      const key = roundKey(method, params);
      this.#rounds.set(key, [...(this.#rounds.get(key) ?? []), { step, state: result.requestState }]);
      this.#serverRequests.round(step, result.inputRequests, position);
    } else if (method === 'tasks/get') this.#taskState(step, result, position);
    else if (method === 'tasks/result') this.#end(step, position, true);
    else if (method !== 'tasks/update') this.#completed(open, result, position);
  }

  #completed({ step, method, params }: Open, result: JsonObject, position: MessagePosition): void {
    const task = result.resultType === 'task' ? result : params.task && !result.content && result.task;
    step.session.server ??= serverInfoOf(result) as Implementation | undefined;
    if (isObject(task) && typeof task.taskId === 'string') {
      this.#beginTask(step, task.taskId, position);
      this.#push({ kind: 'created', step });
      return;
    }
    this.#end(step, position);
    const cancelled = method === 'tasks/cancel' && this.#tasks.get(textOf(params.taskId));
    if (cancelled) this.#taskState(cancelled, result, position);
  }

  #handshakeAnswered(step: Step, result: JsonObject | undefined, position: MessagePosition): void {
    const { session } = step;
    if (step.method === 'initialize' && session === this.#legacy && isRevisionOf('legacy', result?.protocolVersion))
      session.revision = result.protocolVersion;
    else if (!Array.isArray(result?.supportedVersions) || session !== this.#modern) {
      Object.assign(step, { dropped: true, answer: position });
      return;
    }
    session.handshake ??= step;
    this.#end(step, position);
  }

  #notification(method: string, params: JsonObject, position: MessagePosition, sole: Open | undefined): void {
    const listening = sole ?? this.#open.get(textOf(dig(params, '_meta', META.subscriptionId)));
    if (method === 'notifications/subscriptions/acknowledged') {
      if (listening && !listening.step.dropped) this.#end(listening.step, position);
    } else if (method === ACTIVE && listening?.method === STREAM && !listening.step.answer) {
      this.#end(listening.step, position);
    } else if (TASK_NOTIFICATIONS.includes(method)) {
      const step = this.#tasks.get(textOf(params.taskId));
      if (step) this.#taskState(step, params, position);
    } else if (method !== 'notifications/cancelled' && method !== HEARTBEAT && this.#latest) {
      const isOwn = method === PROGRESS || method === LOG;
      const owner = method === PROGRESS ? this.#progressing.get(textOf(params.progressToken)) : this.#latest;
      const step = (isOwn ? sole?.step : undefined) ?? owner;
      const { session } = step ?? this.#latest;
      const announcesStart =
        !this.#hasAnswers && method.endsWith('/list_changed') && eraOf(session.revision ?? NEWEST_LEGACY) === 'legacy';
      const isInCall = step && !isHandshake(step.method) && !step.answer && (sole || !this.#hasNewRoots);
      const isIncidental = announcesStart || (method === LOG && !isInCall);
      const stream = listening?.method === STREAM ? listening.step : undefined;
      const notification = { session, method, position, step, stream, isIncidental };
      if (method === LOG) [session.hasLogs, this.#hasNewRoots] = [true, false];
      if (method !== PROGRESS && !isIncidental) session.hasNotifications = true;
      if (step && !step.notifications?.push(notification)) step.notifications = [notification];
      this.#push({ kind: 'serverNotification', notification });
    }
  }

  #beginTask(step: Step, id: string, created?: MessagePosition): void {
    step.task = { id, status: 'working', created };
    this.#tasks.set(id, step);
  }

  #taskState(step: Step, { status, inputRequests }: JsonObject, position: MessagePosition): void {
    if (!step.task || ENDED.includes(step.task.status)) return;
    this.#serverRequests.round(step, inputRequests, position);
    if (typeof status !== 'string' || !ENDED.includes(status)) return;
    step.task.status = status;
    this.#end(step, position);
  }

  /** The result of a 2025-11-25 task comes after the poll that shows its end. */
  #end(step: Step, answer: MessagePosition, isResult = false): void {
    const isFirst = step.answer === undefined;
    const mayImprove = step.task !== undefined && !this.#ended.has(step) && step.session !== this.#modern;
    if (isFirst || (mayImprove && (isResult || step.task?.status === 'failed'))) step.answer = answer;
    if (isResult) this.#ended.add(step);
    if (!isFirst) return;
    this.#hasAnswers ||= !isHandshake(step.method);
    this.#serverRequests.ended(step);
    this.#push({ kind: 'end', step });
  }

  #cancel(open: Open | undefined, at: number): void {
    if (!open || open.step.task || open.step.dropped) return;
    const { step } = open;
    this.#forget(open);
    if (!step.answer) step.cancelled = true;
    this.#serverRequests.ended(step);
    this.#push({ kind: 'cancel', step, at });
  }

  /** A rejected poll or later round is sent again, so its step continues. */
  #drop({ step, method, params }: Open): void {
    if (step.task) return;
    if (step.serverRequests) this.#rounds.set(roundKey(method, params), [{ step, state: params.requestState }]);
    else step.dropped = true;
  }

  #forget(open: Open): void {
    const { id, http, step, params } = open;
    if (this.#open.get(id) === open) this.#open.delete(id);
    const others = http === undefined ? [] : (this.#exchanges.get(http) ?? []).filter((each) => each !== open);
    if (others.length > 0) this.#exchanges.set(http as number, others);
    else this.#exchanges.delete(http as number);
    const token = textOf(dig(params, '_meta', 'progressToken'));
    if (params.task === undefined && this.#progressing.get(token) === step) this.#progressing.delete(token);
  }
}
