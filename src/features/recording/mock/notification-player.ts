// Sends a step's recorded notifications to the clients that want them, in each client's era.
import { setTimeout as sleep } from 'node:timers/promises';
import { matchesFilter } from '../../../client/features/change-streams.ts';
import type { JsonObject } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { notificationFrame } from '../../../protocol/jsonrpc.ts';
import type { LogLevel } from '../../../protocol/log-levels.ts';
import type { Call } from '../../../server/dispatch/call.ts';
import type { Session } from '../../../server/sessions/sessions.ts';
import type { Stream } from '../../../server/subscriptions/streams.ts';
import { isOfEventStream } from '../script/events.ts';
import { LOG, PROGRESS, type Step } from '../script/model.ts';
import { withoutProtocolMeta } from '../script/normalize.ts';
import type { Script } from '../script/script.ts';
import type { EventStreams } from './event-streams.ts';
import { type Secrets, withSecrets } from './request-index.ts';

interface Source {
  script: Script;
  secrets: Secrets;
  /** Keep the recorded delays. */
  timing: boolean;
  streams: Iterable<Stream>;
  eventStreams: EventStreams;
  signal: AbortSignal;
}

const MAX_QUEUED = 100;

/** There is one for each legacy session, and one for all modern clients. */
export class NotificationPlayer {
  readonly #source: Source;
  /** Notifications for a legacy session that has not opened its GET stream yet. */
  #queued: [method: string, params: JsonObject][] = [];

  constructor(source: Source) {
    this.#source = source;
  }

  /** How long the recorded server took until `at`. Time spent waiting for input responses does not count. */
  delayMs(step: Step, at: number | undefined): number {
    const since = step.serverRequests?.at(-1)?.answer?.at ?? step.request.at;
    return this.#source.timing && at !== undefined ? Math.min(Math.max(0, at - since), limits.taskMs) : 0;
  }

  /** Sends the notifications from before the step's answer and waits until that is due, or sends those from after it. */
  async play(step: Step, call: Call, part: 'before' | 'after' | 'all'): Promise<void> {
    const { script, secrets, signal, eventStreams } = this.#source;
    const { answer, notifications = [] } = step;
    const began = performance.now() - (part === 'after' ? this.delayMs(step, answer?.at) : 0);
    const until = async (at: number | undefined): Promise<void> => {
      const restMs = began + this.delayMs(step, at) - performance.now();
      if (restMs > 0 || part !== 'before') await sleep(Math.max(0, restMs), undefined, { signal }).catch(() => {});
    };
    for (const { method, position, stream } of notifications) {
      const came = position.line < (answer?.line ?? 0) ? 'before' : 'after';
      if (part !== 'all' && part !== came) continue;
      await until(position.at);
      const params = withSecrets(withoutProtocolMeta(script.paramsAt(position)), secrets);
      if (stream) eventStreams.send(withSecrets(script.paramsAt(stream.request), secrets), method, params);
      else if (!isOfEventStream(method)) this.#notify(method, params, call, part !== 'before');
    }
    if (part === 'before') await until(answer?.at);
  }

  flush({ stream }: Session): void {
    if (stream) for (const [method, params] of this.#queued.splice(0)) stream.send(method, params);
  }

  #notify(method: string, params: JsonObject, call: Call, isAfterAnswer: boolean): void {
    const { session, progressToken } = call;
    if (method === PROGRESS) {
      if (progressToken !== undefined && !isAfterAnswer)
        call.send(notificationFrame(method, { ...params, progressToken }));
    } else if (method === LOG) {
      if (!call.wantsLog(params.level as LogLevel)) return;
      if (!isAfterAnswer) call.send(notificationFrame(method, params));
      else if (session) this.#sendToSession(session, method, params);
    } else if (session) {
      if (method.startsWith('notifications/events/')) return;
      const subscribed = { resourceSubscriptions: [...session.uris] };
      if (method !== 'notifications/resources/updated' || matchesFilter(subscribed, method, params))
        this.#sendToSession(session, method, params);
    } else {
      for (const stream of this.#source.streams)
        if (!stream.session && matchesFilter(stream.filter, method, params)) stream.send(method, params);
    }
  }

  #sendToSession(session: Session, method: string, params: JsonObject): void {
    this.#queued = [...this.#queued.slice(1 - MAX_QUEUED), [method, params]];
    this.flush(session);
  }
}
