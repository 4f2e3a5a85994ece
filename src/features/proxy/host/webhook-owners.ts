// Whose each webhook URL is. To the server all callers have the proxy's identity, so one could end or take over
// another's subscription, or send events to a URL that another has verified.
import type { Eventually } from '../../../common/eventually.ts';
import { dig } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { parseUrl } from '../../../common/network.ts';
import { eventFault } from '../../../protocol/events.ts';
import { Fault } from '../../../protocol/faults.ts';
import { ownerOf } from '../../../server/caller.ts';
import type { Call } from '../../../server/dispatch/call.ts';
import { digestOf } from '../../../store/ids.ts';
import type { Answer } from '../upstream.ts';

interface Claim {
  owner: string;
  /** The latest expiry that the server has granted for it. */
  until: number;
  /** Requests that the server has not answered yet. */
  pending: number;
}

const NEEDS_SIGN_IN = eventFault('forbidden', 'A webhook subscription needs a caller who has signed in to the proxy.');
const TAKEN = eventFault('forbidden', 'Another caller of the proxy uses this webhook URL. Use one of your own.');
const NONE = eventFault('notFound', 'You have no such subscription.', { kind: 'subscription' });
const FULL = eventFault('resourceExhausted', 'The proxy is at its limit of webhook URLs.', { limit: 'subscriptions' });
const UNCLEAR = new Fault('badParams', 'params/delivery/url must be one URL.');

/** Go's JSON reader takes `URL` for `url`, so such a server could act on a value that was not checked. */
const hasOtherSpelling = (holder: unknown, key: string): boolean =>
  Object.keys(holder ?? {}).some((each) => each !== key && each.toLowerCase() === key);

/** A server may take any spelling of a URL for the same one. */
function keyOf({ params }: Call): string | undefined {
  const given = dig(params, 'delivery', 'url');
  const url = typeof given === 'string' ? parseUrl(given) : undefined;
  if (!url || hasOtherSpelling(params, 'delivery') || hasOtherSpelling(params.delivery, 'url')) return undefined;
  return digestOf([url.origin, url.pathname, url.search]);
}

const isLive = ({ until, pending }: Claim): boolean => pending > 0 || until > Date.now();

export class WebhookOwners {
  readonly #claims = new Map<string, Claim>();

  /** The callers whose subscriptions may end with their server's process. */
  liveOwners(): Set<string> {
    for (const [key, claim] of this.#claims) if (!isLive(claim)) this.#claims.delete(key);
    return new Set(Array.from(this.#claims.values(), ({ owner }) => owner));
  }

  /** Sends `events/subscribe` or `events/unsubscribe`, if the URL is the caller's or nobody's. */
  async guard(call: Call, send: () => Eventually<Answer>): Promise<Answer> {
    if (call.caller.anonymous) return NEEDS_SIGN_IN;
    const [key, owner] = [keyOf(call), ownerOf(call.caller)];
    if (key === undefined) return UNCLEAR;
    const known = this.#claims.get(key);
    const claim = known && isLive(known) ? known : { owner, until: 0, pending: 0 };
    const isSubscribing = call.method.name === 'events/subscribe';
    if (claim.owner !== owner) return isSubscribing ? TAKEN : NONE;
    if (!isSubscribing) return send();
    if (claim !== known && !this.#hasRoom(owner)) return FULL;
    this.#claims.set(key, claim);
    claim.pending++;
    const answer = await send();
    claim.pending--;
    if (!(answer instanceof Fault))
      claim.until = Math.max(claim.until, Date.parse(String(answer.refreshBefore)) || Number.POSITIVE_INFINITY);
    if (!isLive(claim)) this.#claims.delete(key);
    return answer;
  }

  #hasRoom(owner: string): boolean {
    if (this.#claims.size < limits.streamsPerCaller) return true;
    const live = [...this.#claims.values()].filter(isLive);
    return (
      live.length < limits.streams && live.filter((claim) => claim.owner === owner).length < limits.streamsPerCaller
    );
  }
}
