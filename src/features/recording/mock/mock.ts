// A server made of a recording. It is a link, so that it can stand wherever a real server could. It calls nobody.

import { randomUUID } from 'node:crypto';
import { messageOf } from '../../../common/errors.ts';
import { dig, type JsonObject, objectOr } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { Recent } from '../../../common/recent.ts';
import { textOf } from '../../../common/text.ts';
import { Encoder } from '../../../protocol/encoder.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { negotiate } from '../../../protocol/eras/legacy.ts';
import { decodeModern, hasModernMeta, unsupportedVersion } from '../../../protocol/eras/modern.ts';
import { Registry } from '../../../protocol/extensions.ts';
import { Fault } from '../../../protocol/faults.ts';
import { type Frame, type Message, parseFrame, type Request } from '../../../protocol/jsonrpc.ts';
import type { LogLevel } from '../../../protocol/log-levels.ts';
import { METHODS, type Method } from '../../../protocol/methods.ts';
import { complete, type Outcome } from '../../../protocol/outcome.ts';
import {
  type Era,
  hasTrait,
  isRevisionOf,
  MODERN,
  NEWEST_LEGACY,
  type Revision,
  revisionsOf,
} from '../../../protocol/revisions.ts';
import { META, type RequestId } from '../../../protocol/shapes/base.ts';
import { TASKS } from '../../../protocol/tasks.ts';
import type { Transport } from '../../../transport/transport.ts';
import { LISTEN, type Step } from '../script/model.ts';
import { changesIn, identifyingParams, methodNamed } from '../script/normalize.ts';
import { Asker } from './asker.ts';
import { type Greeting, greetingOf } from './greeting.ts';
import { filled, type Library, MISS, type Secrets } from './library.ts';
import { Play } from './play.ts';
import { MockTask } from './task.ts';
import { type During, Teller, wants } from './teller.ts';

export interface MockOptions {
  /** Both eras are served without one. */
  era: Era | undefined;
  /** Take as long as the recorded server took. */
  timing: boolean;
  /** The values that the user gave for placeholders. */
  given: Secrets;
  onMiss(message: string): void;
}

interface Call extends During {
  request: Request;
  encoder: Encoder;
  signal: AbortSignal;
  /** The revision that its result was recorded in. */
  recordedIn?: Revision | undefined;
}

const registry = new Registry([TASKS]);
const ANY_METHOD: Method = { from: 'client', params: METHODS.ping.params };

export class Mock implements Transport {
  readonly transport = 'stdio';
  onFrame: Transport['onFrame'] = () => {};
  onLost: Transport['onLost'] = () => {};
  readonly #library: Library;
  readonly #options: MockOptions;
  readonly #greeting: Greeting;
  readonly #secrets: Secrets;
  readonly #teller: Teller;
  readonly #asker = new Asker((frame) => this.#send(frame));
  readonly #positions = new Map<Step[], number>();
  readonly #rounds = new Recent<unknown, Play>(limits.waitingCalls);
  readonly #tasks = new Recent<unknown, MockTask>(limits.runningTasks);
  readonly #calls = new Map<unknown, AbortController>();
  readonly #life = new AbortController();
  #session: ClientProfile | undefined;

  constructor(library: Library, options: MockOptions) {
    this.#library = library;
    this.#options = options;
    this.#greeting = greetingOf(library);
    this.#secrets = new Map(options.given);
    const { timing } = options;
    this.#teller = new Teller((frame) => this.#send(frame), {
      script: library.script,
      secrets: this.#secrets,
      timing,
      signal: this.#life.signal,
    });
  }

  async send(frame: Frame): Promise<undefined> {
    const parsed = parseFrame(frame);
    void Promise.all([parsed].flat().map((message) => this.#receive(message))).then((replies) => {
      const given = replies.filter((reply) => reply !== undefined);
      if (given.length > 0) this.#send(Array.isArray(parsed) ? `[${given.join(',')}]` : String(given[0]));
    });
  }

  async close(): Promise<void> {
    for (const controller of [this.#life, ...this.#calls.values()]) controller.abort();
  }

  #send(frame: string): void {
    if (!this.#life.signal.aborted) this.onFrame(frame);
  }

  #encoder(revision: Revision = this.#session?.revision ?? NEWEST_LEGACY): Encoder {
    return new Encoder(revision, this.#greeting.serverInfo);
  }

  async #receive(message: Message): Promise<string | undefined> {
    if (message.kind === 'request') return this.#serve(message);
    if (message.kind === 'malformed')
      return message.expectsAnswer ? String(this.#encoder().refusal(message.id, message.fault).frame) : undefined;
    if (message.kind !== 'notification') this.#asker.addListener(message);
    else if (message.method === 'notifications/cancelled') {
      this.#calls.get(message.params.requestId)?.abort();
      this.#teller.listeners.delete(message.params.requestId as RequestId);
    }
    return undefined;
  }

  async #serve(request: Request): Promise<string | undefined> {
    const { id, method: name, params } = request;
    const client = this.#clientOf(request);
    if (client instanceof Fault)
      return String(this.#encoder(this.#options.era === 'legacy' ? undefined : MODERN).refusal(id, client).frame);
    const stop = new AbortController();
    const encoder = this.#encoder(client.revision);
    const call: Call = {
      request,
      client,
      encoder,
      signal: stop.signal,
      progressToken: dig(params, '_meta', 'progressToken'),
    };
    const method = registry.find(name, client.revision, 'client');
    this.#calls.set(id, stop);
    try {
      const isOtherEra = !method && (methodNamed(name) || Object.hasOwn(TASKS.methods, name));
      const outcome = isOtherEra
        ? new Fault('unknownMethod', `${client.revision} has no ${name}.`)
        : await this.#answer(call);
      if (!outcome || stop.signal.aborted) return undefined;
      if (outcome.kind === 'fault' && (outcome.code === MISS || outcome.data?.nearest))
        this.#options.onMiss(outcome.message);
      // In its own revision a result goes out as it came, even if it breaks the rules.
      const shapes =
        call.recordedIn === client.revision ? { ...(method ?? ANY_METHOD), result: undefined } : (method ?? ANY_METHOD);
      return String(encoder.reply(id, shapes, outcome).frame);
    } catch (error) {
      const fault = new Fault(
        'internal',
        `The recorded answer cannot be given in ${client.revision}: ${messageOf(error)}`,
      );
      return stop.signal.aborted ? undefined : String(encoder.refusal(id, fault).frame);
    } finally {
      this.#calls.delete(id);
    }
  }

  #clientOf(request: Request): ClientProfile | Fault {
    const { era } = this.#options;
    const { method, params } = request;
    if (era !== 'legacy' && (hasModernMeta(request) || method === 'server/discover'))
      return decodeModern(request, undefined, revisionsOf(era));
    if (era === 'modern') return unsupportedVersion(textOf(params.protocolVersion ?? NEWEST_LEGACY), revisionsOf(era));
    if (method === 'initialize') {
      // A client gets the recorded revision if that is older than its own, as it would have from the recorded server.
      const [offered, recorded] = [negotiate(params.protocolVersion), this.#library.handshake?.session.revision];
      const revision = revisionsOf('legacy').findLast(
        (each) => each === offered || (isRevisionOf('legacy', recorded) && each === recorded),
      );
      this.#session = { revision: revision ?? offered, capabilities: objectOr(params.capabilities) };
      this.#teller.hasSession = true;
    }
    return this.#session ?? { revision: NEWEST_LEGACY, capabilities: {} };
  }

  #answer(call: Call): Promise<Outcome | undefined> | Outcome | undefined {
    const { request, client } = call;
    const { method, params } = request;
    const { serverInfo, ...handshake } = filled(this.#greeting, this.#secrets);
    const task = this.#tasks.get(params.taskId);
    switch (method) {
      case 'initialize':
        return complete({ protocolVersion: client.revision, serverInfo, ...handshake });
      case 'server/discover':
        return complete({ supportedVersions: revisionsOf(this.#options.era), ...handshake });
      case 'ping':
        return complete({});
      case 'logging/setLevel':
        this.#session = { ...client, logLevel: params.level as LogLevel };
        return complete({});
      case 'resources/unsubscribe':
        this.#teller.uris.delete(textOf(params.uri));
        return complete({});
      case 'resources/subscribe':
      case LISTEN:
        return this.#subscribe(call);
      case 'tasks/list':
        return { kind: 'taskList', tasks: [...this.#tasks.values()].map(({ state }) => state), nextCursor: undefined };
      default:
        if (!method.startsWith('tasks/')) return this.#play(call);
        return task ? task.serve(request, call.signal) : new Fault('badParams', 'The mock has started no such task.');
    }
  }

  /** Any subscription is granted. It then hears what the recording shows, whichever era subscribed there. */
  #subscribe(call: Call): Outcome | undefined {
    const { id, method, params } = call.request;
    const filter =
      method === LISTEN ? changesIn(params.notifications) : { resourceSubscriptions: [textOf(params.uri)] };
    const { script, subscriptions } = this.#library;
    if (method === LISTEN) {
      this.#teller.listeners.set(id, filter);
      this.#send(
        call.encoder.notification('notifications/subscriptions/acknowledged', {
          _meta: { [META.subscriptionId]: id },
          notifications: filter,
        }),
      );
    } else this.#teller.uris.add(textOf(params.uri));
    const step = subscriptions.find(({ notifications }) =>
      notifications?.some((notification) => wants(filter, notification.method, script.paramsAt(notification.place))),
    );
    if (step) void this.#teller.play(step, call, 'after');
    return method === LISTEN ? undefined : complete({});
  }

  async #play(call: Call): Promise<Outcome> {
    const { request, client } = call;
    const play = this.#rounds.get(request.params.requestState) ?? this.#begin(request, client);
    if (play instanceof Fault) return play;
    const hasRounds = hasTrait(client.revision, 'inputRounds');
    const asksForTask = hasTrait(client.revision, 'clientRequestsTasks') && request.params.task !== undefined;
    const takesTasks = hasRounds && client.capabilities.extensions?.[TASKS.id] !== undefined;
    if (hasRounds) {
      this.#rounds.delete(request.params.requestState);
      play.take(objectOr(request.params.inputResponses), takesTasks);
      const questions = play.questions(takesTasks);
      if (questions) {
        const state = randomUUID();
        this.#rounds.set(state, play);
        return { kind: 'needsInput', questions, state };
      }
    } else if (!asksForTask) await this.#asker.askAll(play, call.encoder, call.signal);

    const { step } = play;
    if (request.method === 'tools/call' && (asksForTask || (takesTasks && step.task))) {
      const id = step.task && !this.#tasks.has(step.task.id) ? step.task.id : randomUUID();
      const ask = hasRounds ? undefined : () => this.#asker.askAll(play, call.encoder, this.#life.signal, id);
      const task = new MockTask(id, play, this.#teller.delayMs(step, step.answer?.at), ask);
      this.#tasks.set(id, task);
      void this.#teller.play(step, { ...call, progressToken: undefined }, 'all');
      return { kind: 'taskCreated', task: task.started };
    }
    await this.#teller.play(step, call, 'before');
    void this.#teller.play(step, call, 'after');
    call.recordedIn = step.session.revision;
    return (
      play.outcome() ??
      new Fault('badParams', `The call on line ${step.request.line} of the recording has no result.`, undefined, MISS)
    );
  }

  #begin({ method, params }: Request, client: ClientProfile): Play | Fault {
    const { inputResponses: _, requestState, ...first } = params;
    const name = params[methodNamed(method)?.nameParam ?? ''];
    const subject = typeof name === 'string' ? name : undefined;
    const find = (asked: JsonObject) =>
      this.#library.find(method, subject, identifyingParams(asked), this.#secrets, this.#options.given);
    const repeats = find(params) ?? (params.inputResponses && requestState === undefined ? find(first) : undefined);
    if (!repeats) return this.#library.miss(method, subject, identifyingParams(params));
    return new Play(this.#library.script, repeats, this.#positions, this.#secrets, client);
  }
}
