// Sends many HTTP requests over one transport, and routes each message from it to the right response.

import { dig, type JsonObject, objectOr, stringify } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { textOf } from '../../../common/text.ts';
import { modern } from '../../../protocol/eras/modern.ts';
import type { Fault } from '../../../protocol/faults.ts';
import { errorFrame, notificationFrame } from '../../../protocol/jsonrpc.ts';
import { META, type RequestId } from '../../../protocol/shapes/base.ts';
import { EventStream } from '../../../transport/event-stream.ts';
import type { OutgoingResponse } from '../../../transport/http-adapter.ts';
import type { Transport } from '../../../transport/transport.ts';
import { LOG } from '../script/model.ts';
import { isRequest, messagesIn } from './pending-requests.ts';

interface Post {
  response: OutgoingResponse;
  stream?: EventStream;
  /** How many of its requests have no response yet. */
  pending: number;
}

interface Route {
  post: Post;
  request: JsonObject;
  /** The id and progress token as the client wrote them. */
  id: unknown;
  token: unknown;
}

const MAX_QUEUED = 100;
const { headerMismatch, missingCapability, unsupportedVersion, unknownMethod } = modern.faults;

/** The modern era gives some errors their own HTTP status. */
const statusOf = (message: JsonObject): number =>
  [headerMismatch, missingCapability, unsupportedVersion, unknownMethod].find(
    ({ code }) => code === dig(message, 'error', 'code'),
  )?.status ?? 200;

export const sendFault = (response: OutgoingResponse, { reason, message }: Fault, id?: RequestId): void =>
  response.send(400, errorFrame(id, { code: modern.faults[reason].code, message }));

export class RequestMultiplexer {
  readonly #transport: Transport;
  /** Several clients use it, so each request is forwarded with a new id. */
  readonly #isShared: boolean;
  readonly #onEnd: () => void;
  readonly #routes = new Map<string, Route>();
  readonly #idle: NodeJS.Timeout;
  /** Messages waiting for the session's GET stream to open. */
  #queued: string[] = [];
  #getStream: EventStream | undefined;
  #lastId = 0;
  #closing: Promise<void> | undefined;

  constructor(transport: Transport, isShared: boolean, onEnd: () => void) {
    this.#transport = transport;
    this.#isShared = isShared;
    this.#onEnd = onEnd;
    const isInUse = (): boolean => isShared || this.#routes.size > 0 || this.#getStream?.closed === false;
    this.#idle = setInterval(() => isInUse() || this.close(), limits.sessionIdleMs).unref();
    transport.onFrame = (frame) => {
      const messages = messagesIn(frame);
      for (const message of messages)
        this.#route(message, messages.length > 1 ? stringify(message) : frame.replace(/[\r\n]/g, ''));
    };
    transport.onLost = ({ message }) => void this.close(message);
  }

  /** A malformed body is forwarded too, but gets `fault` here, since the server's response could not be matched to it. */
  forward(body: string, response: OutgoingResponse, fault?: Fault): void {
    const requests = fault ? [] : messagesIn(body).filter(isRequest);
    const post: Post = { response, pending: requests.length };
    let frame = body.replace(/[\r\n]+/g, ' ');
    this.#idle.refresh();
    for (const request of requests) {
      const route = { post, request, id: request.id, token: dig(request, 'params', '_meta', 'progressToken') };
      if (this.#isShared) {
        request.id = ++this.#lastId;
        if (route.token !== undefined) objectOr(dig(request, 'params', '_meta')).progressToken = request.id;
        frame = stringify(request);
        response.onClose(() => {
          if (this.#routes.delete(textOf(request.id)))
            void this.#transport.send(notificationFrame('notifications/cancelled', { requestId: request.id }));
        });
      }
      this.#routes.set(textOf(request.id), route);
    }
    for (const message of requests.length > 0 ? [] : messagesIn(body))
      if (message.method === 'notifications/cancelled') this.#finish(textOf(dig(message, 'params', 'requestId')));
    void this.#transport.send(frame);
    if (fault) sendFault(response, fault);
    else if (requests.length === 0) response.send(202);
  }

  openGetStream(response: OutgoingResponse): void {
    this.#getStream?.end();
    this.#getStream = new EventStream(response, true);
    this.#getStream.keepAlive();
    for (const frame of this.#queued.splice(0)) this.#getStream.send(frame);
  }

  close(reason = 'The connection to the server has ended.'): Promise<void> {
    if (this.#closing) return this.#closing;
    this.#onEnd();
    clearInterval(this.#idle);
    for (const [key, { id }] of this.#routes)
      this.#finish(key, errorFrame(id as RequestId, { code: -32603, message: reason }));
    this.#getStream?.end();
    this.#closing = this.#transport.close();
    return this.#closing;
  }

  #route(message: JsonObject, frame: string): void {
    const isResponse = message.method === undefined;
    const body = objectOr(isResponse ? message.result : message.params);
    const meta = objectOr(body._meta);
    const key = isResponse ? textOf(message.id) : this.#keyFor(message, body);
    const route = this.#routes.get(key ?? '');
    if (!route || key === undefined) {
      if (isResponse || this.#isShared) return;
      if (this.#getStream?.closed === false) this.#getStream.send(frame);
      else this.#queued = [...this.#queued.slice(1 - MAX_QUEUED), frame];
      return;
    }
    if (this.#isShared) {
      if (isResponse) message.id = route.id;
      else if (body.progressToken !== undefined) body.progressToken = route.token;
      if (meta[META.subscriptionId] !== undefined) meta[META.subscriptionId] = route.id;
    }
    const outgoing = this.#isShared ? stringify(message) : frame;
    if (isResponse) this.#finish(key, outgoing, this.#isShared ? statusOf(message) : 200);
    // That is how a stdio server ends a subscription.
    else if (this.#isShared && message.method === 'notifications/cancelled') this.#finish(key);
    else this.#stream(route.post).send(outgoing);
  }

  /** Which request's response should carry a request or notification from the server, if any. */
  #keyFor(message: JsonObject, params: JsonObject): string | undefined {
    const open = [...this.#routes].filter(([, { post }]) => !post.response.closed);
    if (params.progressToken !== undefined)
      return this.#isShared
        ? textOf(params.progressToken)
        : open.find(([, { token }]) => token === params.progressToken)?.[0];
    if (!this.#isShared) return isRequest(message) || message.method === LOG ? open.at(-1)?.[0] : undefined;
    if (message.method !== LOG) return textOf(dig(params, '_meta', META.subscriptionId) ?? params.requestId);
    // Nothing ties a log message to its request, and it must not go to another client.
    const [only, other] = open.filter(([, { request }]) => dig(request, 'params', '_meta', META.logLevel));
    return other ? undefined : only?.[0];
  }

  #stream(post: Post): EventStream {
    post.stream ??= new EventStream(post.response);
    if (post.stream.stalled) post.stream.drop();
    return post.stream;
  }

  /** Without a frame, the request was cancelled. */
  #finish(key: string, frame?: string, status = 200): void {
    const post = this.#routes.get(key)?.post;
    if (!post) return;
    this.#routes.delete(key);
    post.pending--;
    if (frame && post.pending === 0 && !post.stream) post.response.send(status, frame);
    else {
      const stream = this.#stream(post);
      if (frame) stream.send(frame);
      if (post.pending === 0) stream.end();
    }
  }
}
