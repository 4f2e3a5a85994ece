import { BoundedMap } from '../../../common/bounded-map.ts';
import { isSameSecret } from '../../../common/crypto.ts';
import { objectOr, tryParseJson } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { eventFault } from '../../../protocol/events.ts';
import type { Fault } from '../../../protocol/faults.ts';
import { digestOf, unguessableId } from '../../../store/ids.ts';
import { type Caller, ownerOf } from '../../caller.ts';
import { envelopeId } from './delivery.ts';
import type { Message, Sender } from './sender.ts';

const MINUTE_MS = 60_000;

/** Has an endpoint confirm that it wants a caller's deliveries, so that no caller can flood someone else's URL. */
export class Verifier {
  readonly #sender: Sender;
  /** By caller and URL. */
  readonly #results = new BoundedMap<string, { until: number; refusal: Promise<Fault | undefined> }>(limits.webhooks);
  /** By caller and host. */
  readonly #failures = new BoundedMap<string, { until: number; count: number }>(limits.webhooks);

  constructor(sender: Sender) {
    this.#sender = sender;
  }

  async refusal(caller: Caller, target: Omit<Message, 'id' | 'body'>): Promise<Fault | undefined> {
    const key = digestOf([ownerOf(caller), target.url]);
    const known = this.#results.get(key);
    if (known && known.until > Date.now()) return known.refusal;
    const refusal = this.#challenge(caller, target);
    this.#results.set(key, { until: Date.now() + limits.webhookMs, refusal });
    if (await refusal) this.#results.delete(key);
    return refusal;
  }

  async #challenge(caller: Caller, target: Omit<Message, 'id' | 'body'>): Promise<Fault | undefined> {
    const key = digestOf([ownerOf(caller), new URL(target.url).hostname]);
    const recent = () => {
      const failures = this.#failures.get(key);
      return failures && failures.until > Date.now() ? failures : { until: Date.now() + MINUTE_MS, count: 0 };
    };
    const challenge = unguessableId();
    const message = {
      ...target,
      id: envelopeId('verification'),
      body: JSON.stringify({ type: 'verification', challenge }),
    };
    const max = limits.failedVerifications;
    const answer = await this.#sender.send(caller, async () => (recent().count < max ? message : undefined));
    if (!answer) {
      const text = `${max} verifications at that host have failed. Try again in a minute.`;
      return eventFault('resourceExhausted', text, { limit: 'verifications', max });
    }
    const echoed = !answer.error && objectOr(tryParseJson(answer.body)).challenge;
    if (typeof echoed === 'string' && isSameSecret(echoed, challenge)) return undefined;
    const { until, count } = recent();
    this.#failures.set(key, { until, count: count + 1 });
    const reason = answer.error === undefined || answer.status !== undefined ? 'challenge_failed' : answer.error;
    return eventFault('callbackEndpoint', `The callback URL could not be verified: ${reason}.`, { reason });
  }
}
