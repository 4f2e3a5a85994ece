// Makes an HTTP server behave like a stdio one, by handling the headers, the session and the streams.

import { setTimeout as sleep } from 'node:timers/promises';
import { openTransport, type Target } from '../../../client/connect.ts';
import { sendRequest } from '../../../client/connection/send-request.ts';
import { mayResume, type Silence, SilenceWatch } from '../../../client/connection/silence-watch.ts';
import { HttpError, RemoteError, statusOf } from '../../../client/errors.ts';
import { messageOf, ToolkitError } from '../../../common/errors.ts';
import { settlesWithin } from '../../../common/eventually.ts';
import { dig, type JsonObject, objectOr, objectsIn } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { textOf } from '../../../common/text.ts';
import { classifyEra } from '../../../protocol/eras/classify.ts';
import { isModernError } from '../../../protocol/eras/modern.ts';
import { HEADER, type MirroredParam, mirroredParams, mirrorHeaders } from '../../../protocol/headers.ts';
import { errorFrame, type Frame } from '../../../protocol/jsonrpc.ts';
import { registry } from '../../../protocol/methods.ts';
import { hasTrait, isRevision, MODERN } from '../../../protocol/revisions.ts';
import { META, type RequestId } from '../../../protocol/shapes/base.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import { isEventStream, type Tap, type Transport, type TransportName } from '../../../transport/transport.ts';
import { isRequest, messagesIn } from '../bridge/pending-requests.ts';

const STREAM_OPEN_MS = 1_000;
const REOPEN_MS = 1_000;
const CLOSE_MS = 1_000;

interface RemoteOptions {
  onTransport(transport: TransportName): Tap;
  secrets: Redactor;
  warn(message: string): void;
}

export class RemoteTransport implements Transport {
  readonly transport = 'stdio';
  onFrame: Transport['onFrame'] = () => {};
  onLost: Transport['onLost'] = () => {};
  readonly #target: Target;
  readonly #options: RemoteOptions;
  readonly #closed = new AbortController();
  /** By the list and the name of a tool or an event type. */
  readonly #mirrored = new Map<string, MirroredParam[]>();
  /** The requests that have no response yet. A modern one is cancelled by aborting it. */
  readonly #pending = new Map<string, AbortController | undefined>();
  #upstream: Promise<Transport>;
  #session: Record<string, string> = {};
  /** Messages wait for an earlier `initialize` or notification, to keep the order that a pipe would. */
  #queue: Promise<unknown> = Promise.resolve();

  constructor(target: Target, options: RemoteOptions) {
    this.#target = target;
    this.#options = options;
    this.#upstream = this.#connect(('transport' in target && target.transport) || 'http');
  }

  async send(given: Frame): Promise<undefined> {
    const frame = given.toString();
    const messages = messagesIn(frame);
    const request = messages.find(isRequest);
    const sent = this.#queue.then(() => (request ? this.#request(frame, request) : this.#oneWay(frame, messages[0])));
    const reported = sent.catch((error) => this.#failed(error, messages.filter(isRequest)));
    if (!request || request.method === 'initialize') this.#queue = reported;
  }

  async close(): Promise<void> {
    const upstream = await this.#upstream;
    await settlesWithin(CLOSE_MS, this.#queue);
    this.#closed.abort();
    if (this.#session[HEADER.session])
      await settlesWithin(CLOSE_MS, Promise.resolve(upstream.fetch?.('DELETE', { headers: this.#session })));
    await upstream.close();
  }

  async #connect(transport: TransportName): Promise<Transport> {
    const upstream = await openTransport(this.#target, transport, this.#options.onTransport(transport));
    upstream.onFrame = this.#receive;
    upstream.onLost = (error) => this.onLost(error);
    return upstream;
  }

  readonly #receive = (frame: string): void => {
    for (const { id, method, result } of messagesIn(frame)) {
      if (method === undefined) this.#pending.delete(textOf(id));
      const protocolVersion = dig(result, 'protocolVersion');
      // A poll's result has `events` too.
      for (const list of ['tools', 'events'])
        for (const { name, inputSchema, eventId } of objectsIn(dig(result, list)))
          if (eventId === undefined)
            this.#mirrored.set(`${list} ${textOf(name)}`, mirroredParams(objectOr(inputSchema)).params);
      if (isRevision(protocolVersion) && dig(result, 'serverInfo') && hasTrait(protocolVersion, 'versionHeader'))
        this.#session[HEADER.version] = protocolVersion;
    }
    this.onFrame(frame);
  };

  async #request(frame: string, request: JsonObject): Promise<void> {
    const [id, method, params] = [request.id as number, textOf(request.method), objectOr(request.params)];
    const version = dig(params, '_meta', META.protocolVersion);
    const isModern = classifyEra(request) === 'modern';
    const isHandshake = method === 'initialize' && !isModern;
    if (isHandshake) this.#session = {};
    const mirrored = this.#mirrored.get(`${registry.named(method)?.argumentsOf} ${textOf(params.name)}`) ?? [];
    const stop = isModern ? new AbortController() : undefined;
    const upstream = await this.#upstream;
    this.#pending.set(textOf(id), stop);
    try {
      await sendRequest(upstream, frame, {
        id,
        method,
        headers: isModern
          ? {
              ...(typeof version === 'string' && { [HEADER.version]: version }),
              ...mirrorHeaders(method, registry.find(method, MODERN, 'client'), params, mirrored),
            }
          : this.#session,
        signal: stop?.signal,
        resumes: !isModern,
        onHead: (_status, { [HEADER.session]: session }) => {
          if (isHandshake && typeof session === 'string') this.#session[HEADER.session] = session;
        },
        onFrame: this.#receive,
        isAnswered: () => !this.#pending.has(textOf(id)),
      });
    } catch (error) {
      const mayBeSse = isHandshake && upstream.transport === 'http' && [400, 404, 405].includes(statusOf(error) ?? 0);
      if (!mayBeSse || (error instanceof RemoteError && isModernError(error.rpc))) throw error;
      // The server may use the HTTP+SSE transport, which starts with a GET.
      this.#upstream = this.#connect('sse');
      await this.#request(frame, request).then(
        () => upstream.close(),
        async () => {
          await (await this.#upstream).close();
          this.#upstream = Promise.resolve(upstream);
          throw error;
        },
      );
    }
  }

  async #oneWay(frame: string, message: JsonObject | undefined): Promise<void> {
    const upstream = await this.#upstream;
    const cancelled = message?.method === 'notifications/cancelled' ? textOf(dig(message, 'params', 'requestId')) : '';
    const stop = this.#pending.get(cancelled);
    this.#pending.delete(cancelled);
    if (stop) return stop.abort();
    const delivery = await upstream.send(frame, { headers: this.#session });
    if (delivery?.body && !message && messagesIn(delivery.body).length > 0) this.onFrame(delivery.body);
    else if (delivery && delivery.status >= 400) throw new HttpError(textOf(message?.method ?? 'a message'), delivery);
    if (message?.method === 'notifications/initialized')
      await settlesWithin(STREAM_OPEN_MS, new Promise((onOpen) => this.#listen(upstream, onOpen)));
  }

  /** Keeps the session's GET stream open, if the server has one. */
  async #listen(upstream: Transport, onOpen: (value?: unknown) => void): Promise<void> {
    const session = this.#session;
    const { signal } = this.#closed;
    let hasOpened = false;
    for (let lastEventId: string | undefined; session === this.#session && !signal.aborted; ) {
      const headers = lastEventId ? { ...session, 'last-event-id': lastEventId } : session;
      const drop = new AbortController();
      const watch = new SilenceWatch(limits.silentStreamMs, (silence) => drop.abort(silence));
      const options = {
        headers,
        signal: AbortSignal.any([signal, drop.signal]),
        onHead: onOpen,
        onActivity: watch.heard,
      };
      watch.heard(false);
      const delivery = await upstream.fetch?.('GET', options).catch(() => undefined);
      watch.stop();
      onOpen();
      const isRefused = delivery && !(delivery.status === 200 && isEventStream(delivery.headers));
      // The server may have forgotten the event, or with 409 not yet have seen the last stream close.
      if (!upstream.fetch || (isRefused && !lastEventId && !(hasOpened && delivery.status === 409))) return;
      hasOpened ||= delivery !== undefined;
      const resumes = !isRefused && mayResume(drop.signal.reason as Silence | undefined);
      lastEventId = resumes ? (delivery?.lastEventId ?? lastEventId) : undefined;
      await sleep(delivery?.retryMs ?? REOPEN_MS, undefined, { signal }).catch(() => {});
    }
  }

  /** On stdio there is no status, so whatever went wrong becomes the request's error. */
  #failed(error: unknown, requests: JsonObject[]): void {
    const { secrets, warn } = this.#options;
    const waiting = requests.filter(({ id }) => this.#pending.delete(textOf(id)));
    if (this.#closed.signal.aborted || (requests.length > 0 && waiting.length === 0)) return;
    const message = secrets.text(error instanceof ToolkitError ? `${error.message} ${error.fix}` : messageOf(error));
    if (!(error instanceof RemoteError)) warn(message);
    for (const { id } of waiting)
      this.onFrame(errorFrame(id as RequestId, error instanceof RemoteError ? error.rpc : { code: -32603, message }));
  }
}
