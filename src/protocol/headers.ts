// The HTTP headers that mirror parts of a modern request, for both the client and the server.
import { dig, type JsonObject } from '../common/json.ts';
import { LargeInteger } from '../common/large-integer.ts';
import { quote } from '../common/text.ts';
import { walkSchema } from '../schema/walk.ts';
import { isParamHeader, isSecretName, isWriteOnly } from '../secrets/names.ts';
import { Fault } from './faults.ts';
import type { Method } from './methods.ts';

/** Names are in lower case, as Node gives them. */
export type Headers = Readonly<Record<string, string | string[] | undefined>>;

export const HEADER = {
  version: 'mcp-protocol-version',
  method: 'mcp-method',
  name: 'mcp-name',
  session: 'mcp-session-id',
} as const;

const BASE64_FORM = /^=\?base64\?(.*)\?=$/s;
const PLAIN = /^(?:[!-~](?:[\t -~]*[!-~])?)?$/;
export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

const looksEncoded = (value: string): boolean => value.startsWith('=?base64?') && value.endsWith('?=');

export const encodeHeaderValue = (value: string): string =>
  PLAIN.test(value) && !looksEncoded(value) ? value : `=?base64?${Buffer.from(value).toString('base64')}?=`;

/** `undefined` when the header is not well formed. */
export function decodeHeaderValue(header: string): string | undefined {
  if (!PLAIN.test(header)) return undefined;
  const encoded = BASE64_FORM.exec(header)?.[1];
  if (encoded === undefined) return header;
  const text = Buffer.from(encoded, 'base64').toString();
  // Node's decoders accept bad padding, stray characters and bad UTF-8. Encoding the text again detects those.
  return Buffer.from(text).toString('base64') === encoded ? text : undefined;
}

/** A tool parameter marked with `x-mcp-header`. */
export interface MirroredParam {
  header: string;
  path: readonly string[];
  /** Every proxy can read headers, so a secret parameter is never mirrored. */
  secret: boolean;
  /** Its `type` is a list, as for a nullable string. We read that, but the official client drops such a tool. */
  hasTypeList: boolean;
}

const MIRRORABLE = new Set<unknown>(['string', 'integer', 'boolean']);

/** The marked parameters of an input schema, or the reason why its marks are invalid. */
export function mirroredParams(inputSchema: JsonObject): { params: MirroredParam[]; problem?: string } {
  const params: MirroredParam[] = [];
  const hidden: string[] = [];
  for (const { schema, pointer, propertyPath } of walkSchema(inputSchema)) {
    if (isWriteOnly(schema)) hidden.push(`${pointer}/`);
    const name = schema['x-mcp-header'];
    if (name === undefined) continue;
    const invalid = (why: string) => ({ params: [], problem: `x-mcp-header at ${pointer || 'the root'} ${why}` });
    const types = [schema.type].flat().filter((type) => type !== 'null');
    if (typeof name !== 'string' || !HEADER_NAME.test(name)) return invalid('is not a valid header name');
    if (!propertyPath?.length) return invalid('is not reached through "properties" alone');
    if (types.length === 0 || !types.every((type) => MIRRORABLE.has(type))) {
      return invalid('is not on a string, integer or boolean');
    }
    const header = `mcp-param-${name.toLowerCase()}`;
    if (params.some((param) => param.header === header)) return invalid(`repeats the name ${name}`);
    const secret = hidden.some((part) => `${pointer}/`.startsWith(part)) || propertyPath.some(isSecretName);
    params.push({ header, path: propertyPath, secret, hasTypeList: Array.isArray(schema.type) });
  }
  return { params };
}

function valueAt(args: unknown, path: readonly string[]): string | number | boolean | undefined {
  const value = dig(args, ...path);
  if (typeof value === 'bigint' || value instanceof LargeInteger) return String(value);
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean' ? value : undefined;
}

/** The headers that a client sends with a modern request. */
export function mirrorHeaders(
  name: string,
  method: Method | undefined,
  params: JsonObject,
  mirrored: readonly MirroredParam[],
): Record<string, string> {
  const headers: Record<string, string> = { [HEADER.method]: name };
  const subject = method?.nameParam && params[method.nameParam];
  if (typeof subject === 'string') headers[HEADER.name] = encodeHeaderValue(subject);
  for (const { header, path, secret } of mirrored) {
    const value = valueAt(params.arguments, path);
    if (value !== undefined && !secret) headers[header] = encodeHeaderValue(String(value));
  }
  return headers;
}

function matchesBody(header: string, value: string | number | boolean): boolean {
  const decoded = decodeHeaderValue(header);
  if (decoded === undefined) return false;
  return typeof value === 'number'
    ? /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(decoded) && Number(decoded) === value
    : decoded === String(value);
}

/** Refuses a header that is missing, malformed or at odds with the body. */
export function checkHeader(
  headers: Headers,
  name: string,
  value: string | number | boolean | undefined,
): Fault | undefined {
  const header = headers[name];
  if (header === undefined) {
    return value === undefined
      ? undefined
      : new Fault('headerMismatch', `The ${name} header is missing. It must repeat the value in the body.`);
  }
  if (value !== undefined && matchesBody(String(header), value)) return undefined;
  // The message is logged and exported, so it must not contain an argument.
  const shown = isParamHeader(name) ? '' : ` is ${quote(String(header))}, which`;
  return new Fault('headerMismatch', `The ${name} header${shown} does not match the body.`);
}

export function checkParamHeaders(
  headers: Headers,
  mirrored: readonly MirroredParam[],
  args: unknown,
): Fault | undefined {
  for (const { header, path } of mirrored) {
    const fault = checkHeader(headers, header, valueAt(args, path));
    if (fault) return fault;
  }
  return undefined;
}
