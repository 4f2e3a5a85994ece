// A host's `events/stream`, which is one stream at the server and belongs to that request alone.
import { LightSignal } from '../../../client/connection/light-signal.ts';
import { type JsonObject, objectOr } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { eventFault } from '../../../protocol/events.ts';
import { Fault } from '../../../protocol/faults.ts';
import { notificationFrame } from '../../../protocol/jsonrpc.ts';
import { complete } from '../../../protocol/outcome.ts';
import { META } from '../../../protocol/shapes/base.ts';
import { sharesServer } from '../../../server/caller.ts';
import type { Call } from '../../../server/dispatch/call.ts';
import { Quota } from '../../../server/quota.ts';
import { type Answer, ownRequester, type Requester } from '../upstream.ts';

const ENDED = new Error('The event stream has ended.');
const NO_STREAM = new Fault('invalidRequest', 'events/stream is a stream. Send Accept: text/event-stream.');

export class EventStreams {
  /** They do not count towards the limit of running calls. */
  size = 0;
  readonly #quota = new Quota('event streams', limits.streams, limits.streamsPerCaller, { isCapped: sharesServer });

  /** Resolves when the stream is over. */
  async relay(call: Call, send: (requester: Requester) => Promise<Answer>): Promise<void> {
    const { caller, exchange } = call;
    const refusal = this.#quota.refusal(caller);
    if (refusal) return call.finish(eventFault('resourceExhausted', refusal, { limit: 'subscriptions' }));
    const signal = new LightSignal();
    const tag = { [META.subscriptionId]: call.id };
    const end = (fault?: Fault): void => {
      call.finish(fault ?? complete({ _meta: tag }));
      signal.abort(ENDED);
    };
    const notify = (method: string, params: JsonObject): void => {
      if (call.ended || !method.startsWith('notifications/events/')) return;
      const stream = exchange.messageStream(true);
      // A dropped event would be lost unseen. A host whose stream ends asks again from its cursor.
      if (!stream || stream.stalled) end(stream ? undefined : NO_STREAM);
      else stream.send(notificationFrame(method, { ...params, _meta: { ...objectOr(params._meta), ...tag } }));
    };
    call.isOpenEnded = true;
    call.onStop = () => end();
    exchange.endAtTokenExpiry?.();
    this.size++;
    this.#quota.add(caller, 1);
    const answer = await send({ ...ownRequester(call.client, signal), headers: exchange.headers, notify });
    this.size--;
    this.#quota.add(caller, -1);
    end(answer instanceof Fault ? answer : undefined);
  }
}
