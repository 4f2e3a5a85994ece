import { inspect } from 'node:util';
import { isObject } from '../common/json.ts';
import { LOG_LEVELS, type LogLevel } from '../protocol/log-levels.ts';
import type { ClientCapabilities } from '../protocol/shapes/base.ts';
import type { Catalog } from './catalog.ts';
import type { CatalogEditor } from './definitions.ts';
import { ANONYMOUS, type Caller } from './exchange.ts';
import type { Run } from './run.ts';
import type { Server } from './server.ts';

type Level = LogLevel | 'warn';

/** What a generator may yield, or pass to `emit`, to say how it is doing. */
export type Emission =
  | { emit: 'progress'; value: number; total?: number; message?: string }
  | { emit: 'log' | 'status'; message: string; level?: Level; data?: unknown };

/** What an author's code can reach during a call: as `this` in a class, and as the second argument of `run`. */
export interface CallContext {
  readonly caller: Caller;
  /** What this request's client says that it can do. */
  readonly clientCapabilities: ClientCapabilities;
  /** Aborted when the call is cancelled, times out or is interrupted. */
  readonly signal: AbortSignal;
  readonly catalog: CatalogEditor;
  /** Without a total, a value up to 1 is a fraction. A value that does not rise is dropped. */
  readonly progress: {
    (value: number, message?: string): void;
    (value: number, total: number, message?: string): void;
  };
  /** Reaches the client only if it asked for that level. */
  readonly log: {
    (level: Level, data: unknown): void;
    (message: unknown, options?: { level?: Level; data?: unknown }): void;
  };
  readonly emit: (emission: Emission) => void;
  readonly notifyResourceUpdated: (uri: string) => void;
}

const asLevel = (value: unknown): LogLevel | undefined =>
  value === 'warn' ? 'warning' : LOG_LEVELS.find((level) => level === value);
const asText = (value: unknown): string | undefined => (value === undefined ? undefined : String(value));

// Every function is handed out by a getter, so that it survives destructuring yet costs a call nothing until used.
export class Context implements CallContext {
  readonly #server: Server;
  readonly #catalog: Catalog;
  /** Absent outside a call, as in a lifecycle hook. */
  readonly #run: Run | undefined;

  constructor(server: Server, catalog: Catalog, run?: Run) {
    this.#server = server;
    this.#catalog = catalog;
    this.#run = run;
  }

  get caller(): Caller {
    return this.#run?.call.exchange.caller ?? ANONYMOUS;
  }

  get clientCapabilities(): ClientCapabilities {
    return this.#run?.call.client.capabilities ?? {};
  }

  get signal(): AbortSignal {
    return this.#run?.signal ?? new AbortController().signal;
  }

  get catalog(): CatalogEditor {
    return this.#catalog;
  }

  get progress(): CallContext['progress'] {
    return (value: number, second?: number | string, third?: string) => {
      if (!Number.isFinite(value) || this.#run?.ended !== false) return;
      const total = typeof second === 'number' && Number.isFinite(second) ? second : undefined;
      this.#run.call.progress(value, total, asText(typeof second === 'string' ? second : third));
    };
  }

  get log(): CallContext['log'] {
    return (first: unknown, second?: unknown) => {
      const leadingLevel = second === undefined ? undefined : asLevel(first);
      if (leadingLevel) return this.#log(leadingLevel, second);
      const isOptions = isObject(second) && ('level' in second || 'data' in second);
      const { level, data } = isOptions ? second : { level: undefined, data: second };
      return this.#log(asLevel(level) ?? 'info', data === undefined ? first : { message: first, data });
    };
  }

  get emit(): CallContext['emit'] {
    return (emission) => {
      if (emission.emit === 'progress')
        return this.progress(emission.value, emission.total ?? Number.NaN, emission.message);
      // Photon's display-only kinds, such as `toast` and `stream`, become logs too, so that nothing is lost.
      const { message, level, data } = emission;
      return message === undefined ? this.log(emission) : this.log(message, { level, data });
    };
  }

  get notifyResourceUpdated(): CallContext['notifyResourceUpdated'] {
    return (uri) => this.#server.changes.resourceUpdated(String(uri));
  }

  #log(level: LogLevel, data: unknown): void {
    if (this.#run?.ended === false) this.#run.call.log(level, data);
    else this.#server.log.note(`${level}: ${typeof data === 'string' ? data : inspect(data)}`);
  }
}
