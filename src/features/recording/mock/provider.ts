// Answers requests from a recording, behind the same dispatcher as any other server. It never contacts a server.

import { randomUUID } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { matchesFilter } from '../../../client/features/change-streams.ts';
import { BoundedMap } from '../../../common/bounded-map.ts';
import { messageOf } from '../../../common/errors.ts';
import { type JsonObject, objectOr } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { eventFault } from '../../../protocol/events.ts';
import { Fault } from '../../../protocol/faults.ts';
import type { Notification, Response } from '../../../protocol/jsonrpc.ts';
import { complete, type Outcome } from '../../../protocol/outcome.ts';
import { hasTrait, type Revision, revisionsOf } from '../../../protocol/revisions.ts';
import { fitTo } from '../../../protocol/shape.ts';
import type { Implementation, SubscriptionFilter } from '../../../protocol/shapes/base.ts';
import { TASKS } from '../../../protocol/tasks.ts';
import { type Caller, ownerOf } from '../../../server/caller.ts';
import type { Call } from '../../../server/dispatch/call.ts';
import type { Handler, Provider, ServerDescription } from '../../../server/dispatch/provider.ts';
import type { Session } from '../../../server/sessions/sessions.ts';
import type { Stream } from '../../../server/subscriptions/streams.ts';
import { isAboutWebhook, POLL, STREAM } from '../script/events.ts';
import type { Step } from '../script/model.ts';
import { identifyingParamsOf } from '../script/normalize.ts';
import { describeRecordedServer } from './description.ts';
import { EventStreams } from './event-streams.ts';
import { MockCall } from './mock-call.ts';
import { NotificationPlayer } from './notification-player.ts';
import { MISS, type RequestIndex, type Secrets, withSecrets } from './request-index.ts';
import { withMaskedDigests } from './skills.ts';
import { MockTask } from './task.ts';

const QUIET_POLL_MS = 1_000;
const NO_WEBHOOKS = eventFault('unsupported', 'A recording holds no webhook deliveries. Use poll or push.', {
  feature: 'deliveryMode',
  value: 'webhook',
});

export interface MockOptions {
  /** Take as long as the recorded server took. */
  timing: boolean;
  /** The values that the user gave for placeholders. */
  given: Secrets;
  onMiss(message: string): void;
}

/** The progress of one legacy session, or of one caller's modern clients, through the recording. */
class ClientState {
  readonly secrets: Secrets;
  readonly player: NotificationPlayer;
  readonly positions = new Map<Step[], number>();
  /** Modern calls that wait for their next round, by `requestState`. */
  readonly rounds = new BoundedMap<unknown, MockCall>(limits.waitingCalls);
  /** Input requests that were sent to a legacy client, by their id. */
  readonly inputRequests = new BoundedMap<unknown, { mockCall: MockCall; key: string }>(limits.waitingCalls);
  readonly tasks = new BoundedMap<unknown, MockTask>(limits.runningTasks);
  readonly eventStreams = new EventStreams();
  readonly lifetime = new AbortController();

  constructor({ script }: RequestIndex, { given, timing }: MockOptions, streams: Iterable<Stream>) {
    const {
      eventStreams,
      lifetime: { signal },
    } = this;
    setMaxListeners(0, signal);
    this.secrets = new Map(given);
    this.player = new NotificationPlayer({ script, secrets: this.secrets, timing, streams, eventStreams, signal });
  }
}

type Client = Pick<Call, 'session' | 'caller'>;

const keyOf = ({ session, caller }: Client): Session | string => session ?? ownerOf(caller);

export class RecordingProvider implements Provider {
  readonly skipsValidation = true;
  readonly info: Implementation;
  readonly #index: RequestIndex;
  readonly #options: MockOptions;
  readonly #streams: Iterable<Stream>;
  readonly #description: ServerDescription & { serverInfo: Implementation };
  readonly #states = new Map<Session | string, ClientState>();

  constructor(index: RequestIndex, options: MockOptions, streams: Iterable<Stream>) {
    this.#description = describeRecordedServer(index);
    this.info = this.#description.serverInfo;
    this.#index = index;
    this.#options = options;
    this.#streams = streams;
  }

  describe(client: Client): ServerDescription {
    return withSecrets(this.#description, this.#states.get(keyOf(client))?.secrets ?? this.#options.given);
  }

  /** A client gets the recorded revision if that is older than its own, as it would have from the recorded server. */
  negotiate(offered: Revision): { revision: Revision; logLevel: 'debug' } {
    const recorded = this.#index.handshake?.session.revision;
    const oldest = revisionsOf('legacy').findLast((revision) => revision === offered || revision === recorded);
    return { revision: oldest ?? offered, logLevel: 'debug' };
  }

  handlerFor(): Handler {
    return (_params, call) => this.#handle(call);
  }

  receive(message: Notification | Response, session: Session, caller: Caller): void {
    if (message.kind === 'notification') return;
    const { inputRequests } = this.#stateOf({ session, caller });
    const request = inputRequests.get(message.id);
    inputRequests.delete(message.id);
    request?.mockCall.respond({ [request.key]: message.kind === 'result' ? message.result : { error: message.error } });
  }

  /** Every subscription is granted. It gets the notifications that followed a matching recorded one, of either era. */
  subscribed(call: Call, filter: SubscriptionFilter): void {
    const { script, subscriptions } = this.#index;
    const step = subscriptions.find(({ notifications }) =>
      notifications?.some(({ method, position }) => matchesFilter(filter, method, script.paramsAt(position))),
    );
    if (step) void this.#stateOf(call).player.play(step, call, 'after');
  }

  streamOpened(session: Session): void {
    this.#states.get(session)?.player.flush(session);
  }

  sessionEnded(session: Session | string): void {
    this.#states.get(session)?.lifetime.abort();
    this.#states.delete(session);
  }

  async interrupt(): Promise<void> {
    for (const session of this.#states.keys()) this.sessionEnded(session);
  }

  #stateOf(client: Client): ClientState {
    const isOwn = ({ caller }: Stream): boolean => ownerOf(caller) === ownerOf(client.caller);
    const streams = { [Symbol.iterator]: () => [...this.#streams].filter(isOwn).values() };
    const state = this.#states.get(keyOf(client)) ?? new ClientState(this.#index, this.#options, streams);
    this.#states.set(keyOf(client), state);
    return state;
  }

  async #handle(call: Call): Promise<Outcome> {
    const state = this.#stateOf(call);
    const stop = new AbortController();
    call.onStop = () => stop.abort();
    const isTaskMethod = call.method.name.startsWith('tasks/');
    const { signal } = stop;
    try {
      const outcome = await (isTaskMethod ? handleTask(call, state, signal) : this.#play(call, state, signal));
      if (outcome.kind === 'fault' && (outcome.code === MISS || outcome.data?.nearest))
        this.#options.onMiss(outcome.message);
      return outcome;
    } catch (error) {
      if (stop.signal.aborted) return new Fault('unavailable', 'The mock is shutting down.');
      const { revision } = call.client;
      return new Fault('internal', `The recorded answer cannot be given in ${revision}: ${messageOf(error)}`);
    }
  }

  async #play(call: Call, state: ClientState, signal: AbortSignal): Promise<Outcome> {
    const { method, params, client } = call;
    if (isAboutWebhook(method.name)) return NO_WEBHOOKS;
    const mockCall = state.rounds.get(params.requestState) ?? this.#begin(call, state);
    if (mockCall instanceof Fault) return this.#afterLastEvent(call, state, signal) ?? mockCall;
    const hasRounds = hasTrait(client.revision, 'inputRounds');
    const requestsTask = hasTrait(client.revision, 'clientRequestsTasks') && params.task !== undefined;
    const supportsTasks = hasRounds && client.capabilities.extensions?.[TASKS.id] !== undefined;
    if (hasRounds) {
      state.rounds.delete(params.requestState);
      mockCall.respond(objectOr(params.inputResponses), supportsTasks);
      const questions = mockCall.pendingInput(supportsTasks);
      if (questions) {
        const requestState = randomUUID();
        state.rounds.set(requestState, mockCall);
        return { kind: 'needsInput', questions, state: requestState };
      }
    } else if (!requestsTask) {
      while (mockCall.pendingInput()) {
        call.isOpenEnded = true;
        requestInput(mockCall, call, state);
        await once(mockCall, 'response', { signal });
        call.isOpenEnded = false;
      }
    }

    const { step } = mockCall;
    const { player, tasks } = state;
    if (method.name === 'tools/call' && (requestsTask || (supportsTasks && step.task))) {
      const id = step.task && !tasks.has(step.task.id) ? step.task.id : randomUUID();
      const task = new MockTask(id, mockCall, player.delayMs(step, step.answer?.at));
      tasks.set(id, task);
      void player.play(step, call, 'all');
      return { kind: 'taskCreated', task: task.started };
    }
    await player.play(step, call, 'before');
    const confirmation = method.name === STREAM ? mockCall.outcome() : undefined;
    const stream =
      confirmation?.kind === 'complete' && state.eventStreams.open(call, objectOr(confirmation.result), signal);
    void player.play(step, call, 'after');
    if (stream) return stream;
    const outcome =
      mockCall.outcome() ??
      new Fault('badParams', `The call on line ${step.request.line} of the recording has no result.`, undefined, MISS);
    // In its own revision, a result is sent as it was recorded, even if it is invalid.
    call.isVerbatim = true;
    if (outcome.kind === 'complete' && method.name.startsWith('skills/'))
      return { ...outcome, result: withMaskedDigests(outcome.result as JsonObject, this.#index, state.secrets) };
    return outcome.kind === 'complete' && method.result && step.session.revision !== client.revision
      ? complete(fitTo(client.revision, method.result, outcome.result) as JsonObject, outcome.cache)
      : outcome;
  }

  /** A recorded subscription has nothing more after a cursor that no recorded request had. */
  #afterLastEvent(call: Call, state: ClientState, signal: AbortSignal): Promise<Outcome> | Outcome | undefined {
    const { method, params } = call;
    const { cursor } = params;
    if ((method.name !== POLL && method.name !== STREAM) || typeof cursor !== 'string') return undefined;
    if (!this.#index.hasSubscription(params, state.secrets)) return undefined;
    return method.name === POLL
      ? complete({ events: [], cursor, truncated: false, hasMore: false, nextPollMs: QUIET_POLL_MS })
      : state.eventStreams.open(call, { cursor, truncated: false }, signal);
  }

  #begin({ method, params, client }: Call, { secrets, positions }: ClientState): MockCall | Fault {
    const { inputResponses, requestState, ...first } = params;
    const name = params[method.nameParam ?? ''];
    const subject = typeof name === 'string' ? name : undefined;
    const find = (requested: JsonObject) =>
      this.#index.find(method.name, subject, identifyingParamsOf(method.name, requested), secrets, this.#options.given);
    const repeats = find(params) ?? (inputResponses && requestState === undefined ? find(first) : undefined);
    if (!repeats) return this.#index.miss(method.name, subject, identifyingParamsOf(method.name, params));
    return new MockCall(this.#index.script, repeats, positions, secrets, client);
  }
}

function handleTask(call: Call, state: ClientState, signal: AbortSignal): Promise<Outcome> | Outcome {
  if (call.method.name === 'tasks/list')
    return { kind: 'taskList', tasks: [...state.tasks.values()].map((task) => task.state), nextCursor: undefined };
  const task = state.tasks.get(call.params.taskId);
  if (!task) return new Fault('badParams', 'The mock has started no such task.');
  call.isOpenEnded = true;
  return task.handle(call, signal, () => call.session && requestInput(task.mockCall, call, state, task.started.id));
}

/** Sends a legacy client the pending input requests that it does not have yet, on the stream of `call`. */
function requestInput(mockCall: MockCall, call: Call, { inputRequests }: ClientState, taskId?: string): void {
  for (const [key, request] of Object.entries(mockCall.pendingInput() ?? {})) {
    if (mockCall.sentKeys.has(key)) continue;
    const id = randomUUID();
    inputRequests.set(id, { mockCall, key });
    call.sendInputRequest(id, key, request, taskId);
    mockCall.sentKeys.add(key);
  }
}
