// The notifications that arrive during a step, and whether they are the expected ones.
import { settlesWithin } from '../../../common/eventually.ts';
import { dig, type JsonObject } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import type { SubscriptionFilter } from '../../../protocol/shapes/base.ts';
import { fill, type LookUp } from '../file/variables.ts';
import { mismatchesOf } from '../match/match.ts';
import { StepFailure } from './failure.ts';

export const LOG_MESSAGE = 'notifications/message';

/** They are part of the protocol's own work, and differ between the eras. */
const NOT_FOR_TESTS = /^notifications\/(subscriptions|tasks|elicitation|events(?!\/list_changed))\b/;

/** The subscription that a server needs to send these, if any. To expect none, it asks for all that it can. */
export function filterFor(expected: JsonObject[], lookUp: LookUp): SubscriptionFilter | undefined {
  const wants = (list: string): true | undefined =>
    expected.length === 0 ||
    expected.some(({ method }) => method === `notifications/${list}/list_changed`) ||
    undefined;
  const uris = expected
    .filter(({ method }) => method === 'notifications/resources/updated')
    .map((each) => fill(dig(each, 'params', 'uri'), lookUp));
  if (!uris.every((uri) => typeof uri === 'string'))
    throw new StepFailure('an expected resource update has no URI to subscribe to', {
      fix: 'Add params: { uri: … } with the whole URI.',
      at: ['expect', 'notifications'],
    });
  const filter = {
    toolsListChanged: wants('tools'),
    promptsListChanged: wants('prompts'),
    resourcesListChanged: wants('resources'),
    eventsListChanged: (expected.length > 0 && wants('events')) || undefined,
    resourceSubscriptions: uris.length > 0 ? uris : undefined,
  };
  return Object.values(filter).some(Boolean) ? filter : undefined;
}

export class Notifications {
  readonly #expected: JsonObject[];
  readonly #lookUp: LookUp;
  readonly #received: JsonObject[] = [];
  /** How many of the expected ones have arrived, in their order. */
  #met = 0;
  #onAllMet: (() => void) | undefined;

  constructor(expected: JsonObject[], lookUp: LookUp) {
    this.#expected = expected;
    this.#lookUp = lookUp;
  }

  add(method: string, { _meta, ...params }: JsonObject): void {
    if (NOT_FOR_TESTS.test(method)) return;
    const notification = { method, params };
    if (this.#received.length < limits.shownNotifications) this.#received.push(notification);
    const next = this.#expected[this.#met];
    if (next && mismatchesOf(next, notification, this.#lookUp).length === 0 && ++this.#met === this.#expected.length)
      this.#onAllMet?.();
  }

  /** A change may be announced after the reply, so it waits for those that are missing. */
  async check(waitMs: number): Promise<void> {
    if (this.#met < this.#expected.length)
      await settlesWithin(
        waitMs,
        new Promise<void>((resolve) => {
          this.#onAllMet = resolve;
        }),
      );
    const missing = this.#expected[this.#met];
    if (!missing && (this.#expected.length > 0 || this.#received.length === 0)) return;
    throw new StepFailure(missing ? `the expected ${missing.method} did not arrive` : 'it sent a notification', {
      mismatches: [{ path: ['notifications'], expected: missing ?? [], actual: this.#received }],
      at: ['expect', 'notifications', this.#met],
    });
  }
}
