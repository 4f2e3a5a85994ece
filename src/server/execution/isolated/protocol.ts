// What the main thread and an isolated method's thread send each other.
import type { MessagePort } from 'node:worker_threads';
import { isObject, parseExact } from '../../../common/json.ts';
import type { ClientCapabilities } from '../../../protocol/shapes/base.ts';
import type { Caller } from '../../caller.ts';
import { toJson } from '../to-json.ts';
import type { SentError } from './errors.ts';

/** One end of a `Channel`. */
export interface ChannelEnd {
  port: MessagePort;
  /** Counts the notifications that the main thread has not read yet. */
  unread: Int32Array;
}

export interface ThreadTask<Input> {
  id: number;
  end: ChannelEnd;
  label: string;
  caller: Caller;
  clientCapabilities: ClientCapabilities;
  memoryBytes: number;
  input: Input;
}

export type SentValue = { whole: string | Uint8Array | undefined } | { json: string; shown: string | undefined };

export type ThreadOutcome = ({ value: SentValue } | { error: SentError }) & {
  /** The stored fields, encoded, if the call changed them. */
  fields?: string | undefined;
};

/** A structured clone would skip `toJSON`, and so show what a class hides with it. */
export function encodeResult(value: unknown): SentValue {
  if (value === undefined || typeof value === 'string' || value instanceof Uint8Array) return { whole: value };
  return { json: toJson(value), shown: isObject(value) ? markdownOf(value) : undefined };
}

/** That of Photon's display objects, whose `toString` may throw. */
function markdownOf(value: object): string | undefined {
  try {
    return '_photonType' in value && value.toString !== Object.prototype.toString ? String(value) : undefined;
  } catch {
    return undefined;
  }
}

export function decodeResult(sent: SentValue): unknown {
  if ('whole' in sent) return sent.whole;
  const { json, shown } = sent;
  const value = parseExact(json);
  return shown === undefined ? value : Object.defineProperty(value, 'toString', { value: () => shown });
}
