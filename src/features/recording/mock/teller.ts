// Plays what the recorded server told unasked, to a client that wants it, in that client's era.
import { setTimeout as sleep } from 'node:timers/promises';
import { covers } from '../../../client/features/cache.ts';
import type { JsonObject } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { notificationFrame } from '../../../protocol/jsonrpc.ts';
import { LOG_LEVELS, type LogLevel } from '../../../protocol/log-levels.ts';
import { eraOf } from '../../../protocol/revisions.ts';
import { META, type RequestId, type SubscriptionFilter } from '../../../protocol/shapes/base.ts';
import { LOG, PROGRESS, type Step } from '../script/model.ts';
import { withoutProtocolMeta } from '../script/normalize.ts';
import type { Script } from '../script/script.ts';
import { filled, type Secrets } from './library.ts';

interface Source {
  script: Script;
  secrets: Secrets;
  /** Keep the recorded delays. */
  timing: boolean;
  signal: AbortSignal;
}

/** The call during which a notification is told. */
export interface During {
  client: ClientProfile;
  progressToken: unknown;
}

export function wants(filter: SubscriptionFilter, method: string, { uri }: JsonObject): boolean {
  const list = /^notifications\/(tools|prompts|resources)\/list_changed$/.exec(method)?.[1];
  if (list) return filter[`${list as 'tools'}ListChanged`] === true;
  return (
    method === 'notifications/resources/updated' &&
    (filter.resourceSubscriptions?.some((each) => covers(each, uri)) ?? false)
  );
}

export class Teller {
  /** The open listen streams of modern clients. */
  readonly listeners = new Map<RequestId, SubscriptionFilter>();
  /** What a legacy client has subscribed to. */
  readonly uris = new Set<string>();
  hasSession = false;
  readonly #send: (frame: string) => void;
  readonly #source: Source;

  constructor(send: (frame: string) => void, source: Source) {
    this.#send = send;
    this.#source = source;
  }

  /** How long the recorded server took until `at`. The time that its client took over answers does not count. */
  delayMs(step: Step, at: number | undefined): number {
    const since = step.serverRequests?.at(-1)?.answer?.at ?? step.request.at;
    return this.#source.timing && at !== undefined ? Math.min(Math.max(0, at - since), limits.taskMs) : 0;
  }

  /** Plays a step's notifications from before its answer, up to the time of that, or those from after it. */
  async play(step: Step, during: During, part: 'before' | 'after' | 'all'): Promise<void> {
    const { script, secrets, signal } = this.#source;
    const { answer, notifications = [] } = step;
    const began = performance.now() - (part === 'after' ? this.delayMs(step, answer?.at) : 0);
    const until = async (at: number | undefined): Promise<void> => {
      const restMs = began + this.delayMs(step, at) - performance.now();
      if (restMs > 0 || part !== 'before') await sleep(Math.max(0, restMs), undefined, { signal }).catch(() => {});
    };
    for (const { method, place } of notifications) {
      const came = place.line < (answer?.line ?? 0) ? 'before' : 'after';
      if (part !== 'all' && part !== came) continue;
      await until(place.at);
      this.#notify(method, filled(withoutProtocolMeta(script.paramsAt(place)), secrets), during, part !== 'before');
    }
    if (part === 'before') await until(answer?.at);
  }

  #notify(method: string, params: JsonObject, { client, progressToken }: During, isOver: boolean): void {
    const isLegacy = eraOf(client.revision) === 'legacy';
    if (method === PROGRESS) {
      if (progressToken !== undefined && !isOver) this.#send(notificationFrame(method, { ...params, progressToken }));
    } else if (method === LOG) {
      const least = client.logLevel ?? (isLegacy ? 'debug' : undefined);
      const isWanted = least && LOG_LEVELS.indexOf(params.level as LogLevel) >= LOG_LEVELS.indexOf(least);
      if (isWanted && (isLegacy || !isOver)) this.#send(notificationFrame(method, params));
    } else {
      const isForSession =
        method !== 'notifications/resources/updated' ||
        wants({ resourceSubscriptions: [...this.uris] }, method, params);
      if (this.hasSession && isForSession) this.#send(notificationFrame(method, params));
      for (const [id, filter] of this.listeners)
        if (wants(filter, method, params))
          this.#send(notificationFrame(method, { ...params, _meta: { [META.subscriptionId]: id } }));
    }
  }
}
