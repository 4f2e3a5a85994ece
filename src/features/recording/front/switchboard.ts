// Takes the frames of one link to the HTTP responses that they belong on.

import type { ServerResponse } from 'node:http';
import { dig, isObject, type JsonObject, objectOr, stringify } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { textOf } from '../../../common/text.ts';
import { modern } from '../../../protocol/eras/modern.ts';
import type { Fault } from '../../../protocol/faults.ts';
import { errorFrame, notificationFrame } from '../../../protocol/jsonrpc.ts';
import { META, type RequestId } from '../../../protocol/shapes/base.ts';
import { EventStream } from '../../../transport/event-stream.ts';
import { sendEmpty, sendJson } from '../../../transport/http-body.ts';
import type { Transport } from '../../../transport/transport.ts';
import { LOG } from '../script/model.ts';
import { isRequest, messagesIn } from './open-requests.ts';

interface Post {
  response: ServerResponse;
  stream?: EventStream;
  /** How many of its requests have no answer yet. */
  open: number;
}

interface Route {
  post: Post;
  request: JsonObject;
  /** The id and progress token as the client wrote them. */
  id: unknown;
  token: unknown;
}

const MOST_QUEUED = 100;
const { headerMismatch, missingCapability, unsupportedVersion, unknownMethod } = modern.faults;

/** The errors to which the modern era gives a status of their own. */
const statusOf = (message: JsonObject): number =>
  [headerMismatch, missingCapability, unsupportedVersion, unknownMethod].find(
    ({ code }) => code === dig(message, 'error', 'code'),
  )?.status ?? 200;

export const refuseFault = (response: ServerResponse, { reason, message }: Fault, id?: RequestId): void =>
  sendJson(response, 400, errorFrame(id, { code: modern.faults[reason].code, message }));

export class Switchboard {
  readonly #link: Transport;
  /** Several clients use it, so each request goes on under an id of ours. */
  readonly #isShared: boolean;
  readonly #onEnd: () => void;
  readonly #routes = new Map<string, Route>();
  readonly #idle: NodeJS.Timeout;
  /** What waits for a session's own stream. */
  #queued: string[] = [];
  #standing: EventStream | undefined;
  #lastId = 0;
  #closing: Promise<void> | undefined;

  constructor(link: Transport, isShared: boolean, onEnd: () => void) {
    this.#link = link;
    this.#isShared = isShared;
    this.#onEnd = onEnd;
    const isInUse = (): boolean => isShared || this.#routes.size > 0 || this.#standing?.closed === false;
    this.#idle = setInterval(() => isInUse() || this.close(), limits.sessionIdleMs).unref();
    link.onFrame = (frame) => {
      const messages = messagesIn(frame);
      for (const message of messages)
        this.#route(message, messages.length > 1 ? stringify(message) : frame.replace(/[\r\n]/g, ''));
    };
    link.onLost = ({ message }) => void this.close(message);
  }

  /** With `fault`, the body is passed on all the same, but no answer to it could be found again. */
  carry(body: string, response: ServerResponse, fault?: Fault): void {
    const requests = fault ? [] : messagesIn(body).filter(isRequest);
    const post: Post = { response, open: requests.length };
    let frame = body.replace(/[\r\n]+/g, ' ');
    this.#idle.refresh();
    for (const request of requests) {
      const route = { post, request, id: request.id, token: dig(request, 'params', '_meta', 'progressToken') };
      if (this.#isShared) {
        request.id = ++this.#lastId;
        if (route.token !== undefined) objectOr(dig(request, 'params', '_meta')).progressToken = request.id;
        frame = stringify(request);
        response.on('close', () => {
          if (this.#routes.delete(textOf(request.id)))
            void this.#link.send(notificationFrame('notifications/cancelled', { requestId: request.id }));
        });
      }
      this.#routes.set(textOf(request.id), route);
    }
    for (const message of requests.length > 0 ? [] : messagesIn(body))
      if (message.method === 'notifications/cancelled') this.#finish(textOf(dig(message, 'params', 'requestId')));
    void this.#link.send(frame);
    if (fault) refuseFault(response, fault);
    else if (requests.length === 0) sendEmpty(response, 202);
  }

  listen(response: ServerResponse): void {
    this.#standing?.end();
    this.#standing = new EventStream(response, true);
    this.#standing.keepAlive();
    for (const frame of this.#queued.splice(0)) this.#standing.send(frame);
  }

  close(why = 'The connection to the server has ended.'): Promise<void> {
    if (this.#closing) return this.#closing;
    this.#onEnd();
    clearInterval(this.#idle);
    for (const [key, { id }] of this.#routes)
      this.#finish(key, errorFrame(id as RequestId, { code: -32603, message: why }));
    this.#standing?.end();
    this.#closing = this.#link.close();
    return this.#closing;
  }

  #route(message: JsonObject, frame: string): void {
    const isAnswer = message.method === undefined;
    const body = objectOr(isAnswer ? message.result : message.params);
    const meta = objectOr(body._meta);
    const key = isAnswer ? textOf(message.id) : this.#keyFor(message, body);
    const route = this.#routes.get(key ?? '');
    if (!route || key === undefined) {
      if (isAnswer || this.#isShared) return;
      if (this.#standing?.closed === false) this.#standing.send(frame);
      else this.#queued = [...this.#queued.slice(1 - MOST_QUEUED), frame];
      return;
    }
    if (this.#isShared) {
      if (isAnswer) message.id = route.id;
      else if (body.progressToken !== undefined) body.progressToken = route.token;
      if (meta[META.subscriptionId] !== undefined) meta[META.subscriptionId] = route.id;
    }
    const outgoing = this.#isShared ? stringify(message) : frame;
    if (isAnswer) this.#finish(key, outgoing, this.#isShared ? statusOf(message) : 200);
    // That is how a stdio server ends a subscription.
    else if (this.#isShared && message.method === 'notifications/cancelled') this.#finish(key);
    else this.#stream(route.post).send(outgoing);
  }

  /** The request on whose response a server's own message travels, if any. */
  #keyFor(message: JsonObject, params: JsonObject): string | undefined {
    const open = [...this.#routes].filter(([, { post }]) => !post.response.destroyed);
    if (params.progressToken !== undefined)
      return this.#isShared
        ? textOf(params.progressToken)
        : open.find(([, { token }]) => token === params.progressToken)?.[0];
    if (!this.#isShared) return isRequest(message) || message.method === LOG ? open.at(-1)?.[0] : undefined;
    if (message.method !== LOG) return textOf(dig(params, '_meta', META.subscriptionId) ?? params.requestId);
    // Nothing ties a log message to its request, and it must not go to another client.
    const [only, other] = open.filter(
      ([, { request }]) => isObject(request.params) && dig(request.params, '_meta', META.logLevel),
    );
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
    post.open--;
    if (frame && post.open === 0 && !post.stream) sendJson(post.response, status, frame);
    else {
      const stream = this.#stream(post);
      if (frame) stream.send(frame);
      if (post.open === 0) stream.end();
    }
  }
}
