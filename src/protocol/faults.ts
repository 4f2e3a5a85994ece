import type { JsonObject } from '../common/json.ts';

/** Why a request was refused. Each era gives every kind a JSON-RPC code and an HTTP status. */
export type FaultKind =
  | 'parse'
  | 'invalidRequest'
  | 'tooLarge'
  | 'unknownMethod'
  | 'badMeta'
  | 'badParams'
  | 'missingResource'
  | 'headerMismatch'
  | 'missingCapability'
  | 'unsupportedVersion'
  | 'unknownSession'
  | 'unauthenticated'
  | 'forbidden'
  | 'unavailable'
  | 'internal';

export type FaultCodes = Record<FaultKind, { code: number; status: number }>;

/** A protocol error: it reaches the client as a JSON-RPC error, never as a tool result. */
export class Fault {
  readonly kind = 'fault';
  readonly reason: FaultKind;
  readonly message: string;
  readonly data: JsonObject | undefined;
  /** An author's own code, in place of the era's. */
  readonly code: number | undefined;

  constructor(reason: FaultKind, message: string, data?: JsonObject, code?: number) {
    this.reason = reason;
    this.message = message;
    this.data = data;
    this.code = code;
  }
}

/** Throw this to reply with a JSON-RPC error. Any other error becomes a tool result with `isError`. */
export class ProtocolError extends Error {
  override readonly name: string = 'ProtocolError';
  readonly code: number;
  readonly data: JsonObject | undefined;

  constructor(code: number, message: string, data?: JsonObject) {
    super(message);
    if (!Number.isInteger(code) || (code >= -32768 && code <= -32000 && code !== -32602 && code !== -32603)) {
      throw new TypeError(
        `The code ${code} is reserved or is not an integer. Use -32602, -32603, or an integer outside -32768 to -32000.`,
      );
    }
    this.code = code;
    this.data = data;
  }
}
