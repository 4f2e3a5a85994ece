// The one path by which a tool, resource, prompt or completer is run.
import { andThen, type Eventually, isThenable } from '../common/eventually.ts';
import type { JsonObject } from '../common/json.ts';
import { limits } from '../common/limits.ts';
import { failureAsFault } from '../protocol/encoder.ts';
import type { Outcome } from '../protocol/outcome.ts';
import { ToolError } from '../protocol/tool-error.ts';
import type { Call } from './call.ts';
import type { Context } from './context.ts';
import { ArgumentsRefused } from './contract.ts';
import type { Entry } from './entries.ts';
import { Run, type RunPlan } from './run.ts';

const LONGEST_RETRY_DELAY_MS = 30_000;

export type Present = (value: unknown) => Eventually<Outcome>;

/** Runs an entry for a call and answers the call, whatever the entry's code does. */
export class Invocation implements RunPlan {
  readonly timeoutMs: number;
  readonly repeatable: boolean;
  readonly body: RunPlan['body'];
  readonly #call: Call;
  readonly #entry: Entry;
  readonly #present: Present;
  #retries = 0;

  constructor(call: Call, entry: Entry, body: RunPlan['body'], present: Present) {
    this.timeoutMs = entry.definition.timeoutMs ?? call.server.callTimeoutMs;
    this.repeatable = entry.repeatable;
    this.body = body;
    this.#call = call;
    this.#entry = entry;
    this.#present = present;
  }

  start(): void {
    const { calls, changes } = this.#call.server;
    if (calls.size - changes.listening > limits.runningCalls) {
      this.#report(
        new ToolError('RATE_LIMITED', `The server is at its limit of ${limits.runningCalls} running calls.`),
      );
    } else {
      new Run(this.#call, this).start();
    }
  }

  returned(value: unknown): void {
    try {
      const outcome = this.#present(value);
      if (!isThenable(outcome)) this.#call.finish(outcome);
      else {
        outcome.then(
          (settled) => this.#call.finish(settled),
          (error) => this.#report(error),
        );
      }
    } catch (error) {
      this.#report(error);
    }
  }

  failed(error: unknown): void {
    const { retry } = this.#entry.definition;
    if (!retry || this.#retries >= retry.times || this.#call.ended || !this.#worthRetrying(error)) {
      this.#report(error);
      return;
    }
    this.#call.server.log.error(`${this.#entry.label} failed and will be tried again`, error);
    const delayMs = Math.min(retry.delayMs * 2 ** this.#retries++, Math.max(retry.delayMs, LONGEST_RETRY_DELAY_MS));
    const timer = setTimeout(() => this.start(), delayMs);
    this.#call.onStop = () => {
      clearTimeout(timer);
      this.#report(error);
    };
  }

  #worthRetrying(error: unknown): boolean {
    if (!(error instanceof ToolError)) return true;
    if (error.code === 'INTERRUPTED') return false;
    return error.retryable && (error.code !== 'TIMED_OUT' || this.repeatable);
  }

  #report(error: unknown): void {
    if (this.#call.ended) return;
    const failure = this.#call.server.log.failure(this.#entry.label, error);
    if (this.#call.method.name === 'tools/call') {
      this.#call.finish({ kind: error instanceof ArgumentsRefused ? 'argumentsRefused' : 'toolFailed', failure });
    } else {
      this.#call.finish(failureAsFault(failure.code === 'INPUT_INVALID' ? 'badParams' : 'internal', failure));
    }
  }
}

/** Validates the arguments, runs the entry and presents what it returns. */
export function invoke(call: Call, entry: Entry, args: JsonObject, present: Present): undefined {
  const { definition, input } = entry;
  const body = (context: Context): Eventually<unknown> => {
    // An attempt may change its arguments, and the next must not see that.
    const given = definition.retry ? structuredClone(args) : args;
    return andThen(input.parse(given), (parsed) => definition.run(parsed as JsonObject, context));
  };
  new Invocation(call, entry, body, present).start();
}
