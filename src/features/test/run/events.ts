// The events that a step expects. Each subscription is made before the step's request, and ends with the step.
import { setTimeout as sleep } from 'node:timers/promises';
import { occurrenceProblem } from '../../../checks/passive/events.ts';
import type { Client } from '../../../client/client.ts';
import { excerpt, hasCode, RemoteError, TIMED_OUT } from '../../../client/errors.ts';
import { findEventType } from '../../../client/events/follow.ts';
import type { EventNotice } from '../../../client/events/subscription.ts';
import { groupBy } from '../../../common/group-by.ts';
import { exactJson, isObject, type JsonObject, sortKeys } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { quote, textOf } from '../../../common/text.ts';
import type { EventOccurrence, EventType } from '../../../protocol/events.ts';
import { fill, type LookUp } from '../file/variables.ts';
import { mismatchesOf } from '../match/match.ts';
import { checkArgumentNames } from './argument-names.ts';
import { StepFailure } from './failure.ts';

const POLL_AGAIN_MS = 100;
const SEE_LOG = 'For a server that the test starts, --trace shows it.';

interface Source {
  /** Some of the events that have come since the last call. It gives none only if `deadline` has passed. */
  next(deadline: number): Promise<EventOccurrence[]>;
  close(): Promise<void>;
}

interface Expected {
  fields: JsonObject;
  at: (string | number)[];
  name: string;
  args: JsonObject;
}

/** After an error or a gap, that an event did not come shows nothing. */
const subscriptionFailed = ({ name, at }: Expected, problem: string): StepFailure =>
  new StepFailure(`the subscription to ${quote(name)} ${problem}`, {
    fix: `The server's log should say why. ${SEE_LOG}`,
    at,
  });

const SKIPPED = 'skipped some events';
const reported = (message: string): string => `reported an error: ${excerpt(message, 2_000)}`;

async function pushed(client: Client, expected: Expected, signal?: AbortSignal): Promise<Source> {
  const onNotice = (notice: EventNotice): void => {
    if (notice.notice === 'error') throw subscriptionFailed(expected, reported(notice.message));
    if (notice.notice === 'gap') throw subscriptionFailed(expected, SKIPPED);
  };
  const options = { arguments: expected.args, delivery: 'push', onNotice, signal } as const;
  const subscription = await client.followEvents(expected.name, options);
  return {
    next: (deadline) =>
      subscription
        .take(1, { timeoutMs: Math.max(1, Math.ceil(deadline - performance.now())) })
        .catch((error) => (hasCode(error, TIMED_OUT) ? [] : Promise.reject(error))),
    close: () => subscription.close(),
  };
}

/** It does not wait for the server's `nextPollMs`, which may be minutes. */
async function polled(client: Client, expected: Expected, signal?: AbortSignal): Promise<Source> {
  const { name, args } = expected;
  const poll = (cursor: string | null = null) =>
    client.request('events/poll', { name, arguments: args, cursor }, { signal });
  let { cursor } = await poll();
  return {
    async next(deadline) {
      for (;;) {
        const result = await poll(cursor).catch((error) => {
          throw error instanceof RemoteError ? subscriptionFailed(expected, reported(error.rpc.message)) : error;
        });
        if (result.truncated && cursor) throw subscriptionFailed(expected, SKIPPED);
        cursor = result.cursor;
        if (result.events.length > 0 || performance.now() > deadline) return result.events;
        await sleep(POLL_AGAIN_MS);
      }
    },
    close: async () => {},
  };
}

function modeOf({ fields, at }: Expected, { name, delivery }: EventType): unknown {
  const mode = fields.mode ?? (['push', 'poll'] as const).find((each) => delivery.includes(each));
  if (mode) return mode;
  throw new StepFailure(`${quote(name)} is delivered only by webhook, which a test file cannot receive`, {
    fix: 'Follow it with mcprig probe --event.',
    at,
  });
}

export class ExpectedEvents {
  readonly #lookUp: LookUp;
  readonly #subscriptions: { type: EventType; source: Source; expected: Expected[] }[] = [];

  constructor(lookUp: LookUp) {
    this.#lookUp = lookUp;
  }

  async subscribe(client: Client, written: JsonObject[], signal: AbortSignal | undefined): Promise<void> {
    if (client.era === 'legacy')
      throw new StepFailure('it expects events, which the legacy era does not have', {
        fix: 'Add era: modern to the test.',
        at: ['expect', 'events'],
      });
    const all = written.map((fields, index): Expected => {
      const [at, args] = [['expect', 'events', index], fill(fields.args ?? {}, this.#lookUp)];
      if (!isObject(args)) throw new StepFailure("an event's args are not a mapping", { at: [...at, 'args'] });
      return { fields, at, name: textOf(fill(fields.name, this.#lookUp)), args };
    });
    const types = await client.list('events', { signal });
    const keyOf = ({ name, args, fields }: Expected): string => exactJson([name, sortKeys(args), fields.mode]);
    for (const expected of groupBy(all, keyOf).values()) {
      const [first] = expected;
      const type = findEventType(types, first.name);
      checkArgumentNames(type, first.args, first.at);
      const source = await (modeOf(first, type) === 'push' ? pushed : polled)(client, first, signal);
      this.#subscriptions.push({ type, source, expected });
    }
  }

  async check(waitMs: number): Promise<void> {
    const deadline = performance.now() + waitMs;
    const results = await Promise.allSettled(
      this.#subscriptions.map(({ type, source, expected }) => this.#checkOne(type, source, expected, deadline)),
    );
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  async close(): Promise<void> {
    await Promise.all(this.#subscriptions.map(({ source }) => source.close()));
  }

  async #checkOne(type: EventType, source: Source, expected: Expected[], deadline: number): Promise<void> {
    const due = expected.filter(({ fields }) => !fields.never);
    const unwanted = expected.filter(({ fields }) => fields.never);
    const received: unknown[] = [];
    const matches = ({ fields }: Expected, data: unknown): boolean =>
      !('data' in fields) || mismatchesOf(fields.data, data, this.#lookUp).length === 0;
    const isWaiting = (): boolean => (due.length > 0 || unwanted.length > 0) && performance.now() < deadline;
    do {
      for (const event of await source.next(deadline)) {
        const problem = occurrenceProblem(event, type.name, type.payloadSchema);
        if (problem) throw new StepFailure(`${quote(type.name)} ${problem}`, { at: expected[0]?.at });
        const banned = unwanted.find((each) => matches(each, event.data));
        if (banned)
          throw new StepFailure(`it caused the event ${quote(type.name)}`, {
            mismatches: [{ path: ['events'], expected: [], actual: [event.data] }],
            at: banned.at,
          });
        if (due[0] && matches(due[0], event.data)) due.shift();
        else if (received.length < limits.shownNotifications) received.push(event.data);
      }
    } while (isWaiting());
    const [missing] = due;
    if (!missing) return;
    const { fields, at } = missing;
    const nearest =
      received.length === 1 && 'data' in fields ? mismatchesOf(fields.data, received[0], this.#lookUp) : [];
    throw new StepFailure(`the expected ${quote(type.name)} event did not arrive`, {
      fix:
        received.length > 0
          ? undefined
          : `If a publish() that was not awaited has failed, the server's log says why. ${SEE_LOG}`,
      mismatches:
        nearest.length > 0
          ? nearest.map((each) => ({ ...each, path: ['data', ...each.path] }))
          : [{ path: ['events'], expected: fields.data ?? 'an event', actual: received }],
      at,
    });
  }
}
