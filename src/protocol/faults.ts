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
  | 'unavailable'
  | 'internal';

export type FaultCodes = Record<FaultKind, { code: number; status: number }>;

/** A refusal that reaches the client as a JSON-RPC error, never as a tool's result. */
export class Fault {
  readonly kind = 'fault';
  readonly reason: FaultKind;
  readonly message: string;
  readonly data: JsonObject | undefined;

  constructor(reason: FaultKind, message: string, data?: JsonObject) {
    this.reason = reason;
    this.message = message;
    this.data = data;
  }
}
