// A server at a URL, made to speak as a stdio server does: this supplies the headers, the session and the streams.

import { setTimeout as sleep } from 'node:timers/promises';
import { openTransport, type Target } from '../../../client/connect.ts';
import { deliver } from '../../../client/connection/deliver.ts';
import { HttpError, RemoteError, statusOf } from '../../../client/errors.ts';
import { messageOf, ToolkitError } from '../../../common/errors.ts';
import { settlesWithin } from '../../../common/eventually.ts';
import { dig, type JsonObject, objectOr, objectsIn } from '../../../common/json.ts';
import { textOf } from '../../../common/text.ts';
import { isModernError } from '../../../protocol/eras/modern.ts';
import { Registry } from '../../../protocol/extensions.ts';
import { HEADER, type MirroredParam, mirroredParams, mirrorHeaders } from '../../../protocol/headers.ts';
import { errorFrame, type Frame } from '../../../protocol/jsonrpc.ts';
import { hasTrait, isRevision, MODERN } from '../../../protocol/revisions.ts';
import { META, type RequestId } from '../../../protocol/shapes/base.ts';
import { TASKS } from '../../../protocol/tasks.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import { isEventStream, type Tap, type Transport, type TransportName } from '../../../transport/transport.ts';
import { isRequest, messagesIn } from '../front/open-requests.ts';

const registry = new Registry([TASKS]);
const STREAM_HEAD_MS = 1_000;
const REOPEN_MS = 1_000;
const FAREWELL_MS = 1_000;

export interface RemoteOptions {
  onTransport(transport: TransportName): Tap;
  secrets: Redactor;
  warn(message: string): void;
}

export class Remote implements Transport {
  readonly transport = 'stdio';
  onFrame: Transport['onFrame'] = () => {};
  onLost: Transport['onLost'] = () => {};
  readonly #target: Target;
  readonly #options: RemoteOptions;
  readonly #life = new AbortController();
  readonly #mirrored = new Map<unknown, MirroredParam[]>();
  /** The requests that have no answer yet. A modern one is cancelled by aborting it. */
  readonly #open = new Map<string, AbortController | undefined>();
  #link: Promise<Transport>;
  #session: Record<string, string> = {};
  /** What follows a handshake or a notification waits for it, as it would in a pipe. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(target: Target, options: RemoteOptions) {
    this.#target = target;
    this.#options = options;
    this.#link = this.#connect(('transport' in target && target.transport) || 'http');
  }

  async send(given: Frame): Promise<undefined> {
    const frame = given.toString();
    const messages = messagesIn(frame);
    const request = messages.find(isRequest);
    const sent = this.#turn.then(() => (request ? this.#request(frame, request) : this.#oneWay(frame, messages[0])));
    const reported = sent.catch((error) => this.#failed(error, messages.filter(isRequest)));
    if (!request || request.method === 'initialize') this.#turn = reported;
  }

  async close(): Promise<void> {
    const link = await this.#link;
    await settlesWithin(FAREWELL_MS, this.#turn);
    this.#life.abort();
    if (this.#session[HEADER.session])
      await settlesWithin(FAREWELL_MS, Promise.resolve(link.fetch?.('DELETE', { headers: this.#session })));
    await link.close();
  }

  async #connect(transport: TransportName): Promise<Transport> {
    const link = await openTransport(this.#target, transport, this.#options.onTransport(transport));
    link.onFrame = this.#receive;
    link.onLost = (error) => this.onLost(error);
    return link;
  }

  readonly #receive = (frame: string): void => {
    for (const { id, method, result } of messagesIn(frame)) {
      if (method === undefined) this.#open.delete(textOf(id));
      const { tools, protocolVersion } = objectOr(result);
      for (const { name, inputSchema } of objectsIn(tools))
        this.#mirrored.set(name, mirroredParams(objectOr(inputSchema)).params);
      if (isRevision(protocolVersion) && dig(result, 'serverInfo') && hasTrait(protocolVersion, 'versionHeader'))
        this.#session[HEADER.version] = protocolVersion;
    }
    this.onFrame(frame);
  };

  async #request(frame: string, request: JsonObject): Promise<void> {
    const [id, method, params] = [request.id as number, textOf(request.method), objectOr(request.params)];
    const version = dig(params, '_meta', META.protocolVersion);
    const isModern = typeof version === 'string';
    const isHandshake = method === 'initialize' && !isModern;
    if (isHandshake) this.#session = {};
    const mirrored = (method === 'tools/call' && this.#mirrored.get(params.name)) || [];
    const stop = isModern ? new AbortController() : undefined;
    const link = await this.#link;
    this.#open.set(textOf(id), stop);
    try {
      await deliver(link, frame, {
        id,
        method,
        headers: isModern
          ? {
              [HEADER.version]: version,
              ...mirrorHeaders(method, registry.find(method, MODERN, 'client'), params, mirrored),
            }
          : this.#session,
        signal: stop?.signal,
        resumes: !isModern,
        onHead: (_status, { [HEADER.session]: session }) => {
          if (isHandshake && typeof session === 'string') this.#session[HEADER.session] = session;
        },
        onFrame: this.#receive,
        isAnswered: () => !this.#open.has(textOf(id)),
      });
    } catch (error) {
      const mayBeOld = isHandshake && link.transport === 'http' && [400, 404, 405].includes(statusOf(error) ?? 0);
      if (!mayBeOld || (error instanceof RemoteError && isModernError(error.rpc))) throw error;
      // POST may not be how this server is reached: HTTP+SSE starts with a GET.
      this.#link = this.#connect('sse');
      await this.#request(frame, request).then(
        () => link.close(),
        async () => {
          await (await this.#link).close();
          this.#link = Promise.resolve(link);
          throw error;
        },
      );
    }
  }

  async #oneWay(frame: string, message: JsonObject | undefined): Promise<void> {
    const link = await this.#link;
    const cancelled = message?.method === 'notifications/cancelled' ? textOf(dig(message, 'params', 'requestId')) : '';
    const stop = this.#open.get(cancelled);
    this.#open.delete(cancelled);
    if (stop) return stop.abort();
    const delivery = await link.send(frame, { headers: this.#session });
    if (delivery?.body && !message && messagesIn(delivery.body).length > 0) this.onFrame(delivery.body);
    else if (delivery && delivery.status >= 400) throw new HttpError(textOf(message?.method ?? 'a message'), delivery);
    if (message?.method === 'notifications/initialized')
      await settlesWithin(STREAM_HEAD_MS, new Promise((onOpen) => this.#listen(link, onOpen)));
  }

  /** Keeps the session's own stream open, if the server has one. */
  async #listen(link: Transport, onOpen: (value?: unknown) => void): Promise<void> {
    const session = this.#session;
    const { signal } = this.#life;
    for (let lastEventId: string | undefined; session === this.#session && !signal.aborted; ) {
      const headers = lastEventId ? { ...session, 'last-event-id': lastEventId } : session;
      const delivery = await link.fetch?.('GET', { headers, signal, onHead: onOpen }).catch(() => undefined);
      onOpen();
      if (!link.fetch || (delivery && !(delivery.status === 200 && isEventStream(delivery.headers)))) return;
      lastEventId = delivery?.lastEventId ?? lastEventId;
      await sleep(delivery?.retryMs ?? REOPEN_MS, undefined, { signal }).catch(() => {});
    }
  }

  /** On stdio there is no status, so whatever went wrong becomes the request's error. */
  #failed(error: unknown, requests: JsonObject[]): void {
    const { secrets, warn } = this.#options;
    const waiting = requests.filter(({ id }) => this.#open.delete(textOf(id)));
    if (this.#life.signal.aborted || (requests.length > 0 && waiting.length === 0)) return;
    const message = secrets.text(error instanceof ToolkitError ? `${error.message} ${error.fix}` : messageOf(error));
    if (!(error instanceof RemoteError)) warn(message);
    for (const { id } of waiting)
      this.onFrame(errorFrame(id as RequestId, error instanceof RemoteError ? error.rpc : { code: -32603, message }));
  }
}
