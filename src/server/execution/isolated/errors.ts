// Errors between threads. A structured clone would lose their class, code and data.
import { inspect } from 'node:util';
import { BoundedMap } from '../../../common/bounded-map.ts';
import { examinable, messageOf } from '../../../common/errors.ts';
import { exactJson, type JsonObject, parseExact } from '../../../common/json.ts';
import { ProtocolError } from '../../../protocol/faults.ts';
import { ToolError, type ToolErrorCode } from '../../../protocol/tool-error.ts';
import { asJson } from '../../../secrets/redactor.ts';

type Copy = { message: string; forLog?: string | undefined } & (
  | { kind: 'tool'; code: ToolErrorCode; retryable: boolean }
  | { kind: 'protocol'; code: number; data: string }
  | { kind: 'other' }
);

export interface SentError {
  id: number;
  copy: Copy;
  /** It is the receiver's own error, thrown back. */
  isReturned?: boolean;
}

const MOST_REMEMBERED = 200;

function copyOf(error: unknown): Copy {
  const message = messageOf(error);
  if (error instanceof ToolError) {
    const { code, retryable, cause } = error;
    const forLog = cause === undefined || typeof cause === 'string' ? cause : inspect(cause);
    return { kind: 'tool', message, code, retryable, forLog };
  }
  const forLog = inspect(error);
  if (!(error instanceof ProtocolError)) return { kind: 'other', message, forLog };
  return { kind: 'protocol', message, forLog, code: error.code, data: exactJson(asJson(error.data ?? {})) };
}

function errorFrom(copy: Copy): Error {
  const { message, forLog } = copy;
  if (copy.kind === 'tool') return new ToolError(copy.code, message, { retryable: copy.retryable, cause: forLog });
  const error =
    copy.kind === 'protocol'
      ? new ProtocolError(copy.code, message, parseExact(copy.data) as JsonObject)
      : new Error(message);
  return Object.assign(error, { stack: forLog });
}

/** An error that goes to the other thread and comes back is the same object again. */
export class ErrorCodec {
  readonly #sent = new BoundedMap<number, unknown>(MOST_REMEMBERED);
  readonly #received = new WeakMap<object, number>();
  #lastId = 0;

  encode(thrown: unknown): SentError {
    const error = examinable(thrown);
    const id = error instanceof Error ? this.#received.get(error) : undefined;
    if (id !== undefined) return { id, copy: copyOf(error), isReturned: true };
    this.#sent.set(++this.#lastId, error);
    return { id: this.#lastId, copy: copyOf(error) };
  }

  decode({ id, copy, isReturned }: SentError): unknown {
    if (isReturned) return this.#sent.has(id) ? this.#sent.get(id) : errorFrom(copy);
    const error = errorFrom(copy);
    this.#received.set(error, id);
    return error;
  }
}
