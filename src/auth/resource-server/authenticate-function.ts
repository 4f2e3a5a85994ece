// An author's own way to identify callers: an API key, or a user whom the application has already checked.
import { inspect } from 'node:util';
import { formatDuration } from '../../common/duration.ts';
import { ToolkitError, usageError } from '../../common/errors.ts';
import { type Eventually, isThenable, settlesWithin } from '../../common/eventually.ts';
import { isObject } from '../../common/json.ts';
import { strayKey } from '../../common/known-keys.ts';
import { limits } from '../../common/limits.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import { isSecretName } from '../../secrets/names.ts';
import { REDACTED } from '../../secrets/redactor.ts';
import type { IncomingRequest } from '../../transport/http-adapter.ts';
import { isScope } from '../scopes.ts';
import { type Caller, signedInCaller } from './caller.ts';
import { bearerTokenIn } from './token-cache.ts';

/** An HTTP request, before its body is read. */
export interface AuthRequest {
  readonly method: string;
  readonly headers: Headers;
  /** From `Authorization: Bearer …`. */
  readonly bearerToken: string | null;
}

export interface Identity {
  /** Memory, sessions and tasks belong to it, so it must be unique and never change. */
  id: string | number | bigint;
  /** For `@scope`. None by default. */
  scopes?: readonly string[] | null | undefined;
  /** JSON for `this.caller.claims`. */
  claims?: Record<string, unknown> | null | undefined;
}

/** Returns who is calling, or nothing if it does not know them. `original` is the embedding application's own request. */
export type Authenticate<Original = unknown> = (
  request: AuthRequest,
  original: Original,
) => Eventually<Identity | undefined | null | false>;

/** The `issuer` of these callers. It is not a URL, so no token's subject is ever one of them. */
const ISSUER = 'authenticate';

const RETURN_FIX = "Return { id: 'ann', scopes: ['orders:read'] }, or undefined for a caller that it does not know.";

const AWAIT_FIX = 'Is an await missing? Await the lookup, and return undefined if it finds nobody.';
const HELPER_FIX =
  'A module\'s export named "authenticate" checks every HTTP request. If yours is for something else, rename it or do not export it.';

/**
 * What a missing value or a promise leaves in an id that is built from text. Every caller would get that id, whatever
 * their key. Null is also a surname, as in ann.null@example.com.
 */
const MISSING_VALUE = /\[object \w+\]|(?<![\p{L}\p{N}])(?!(?<=\.)null@)(?:undefined|null|NaN)+(?![\p{L}\p{N}])/u;

const invalid = (what: string, fix = RETURN_FIX) => usageError('serve.authenticate', `It returned ${what}.`, fix);

function idOf(id: unknown): string {
  if (id === undefined || id === null || id === '')
    throw invalid('no id', `${AWAIT_FIX}\n${RETURN_FIX}\n${HELPER_FIX}`);
  if (typeof id !== 'string' && typeof id !== 'bigint' && !Number.isSafeInteger(id))
    throw invalid('an id that is neither a string nor an exact integer', Number.isNaN(id) ? AWAIT_FIX : RETURN_FIX);
  const [missing] = MISSING_VALUE.exec(String(id)) ?? [];
  if (missing) throw invalid(`an id with "${missing}" in it, which a missing value leaves in text`, AWAIT_FIX);
  return String(id);
}

/** It never quotes the result, which may hold a key. */
function callerOf(result: unknown): Caller | undefined {
  if (result === undefined || result === null || result === false) return undefined;
  if (!isObject(result)) throw invalid(`a value of the type ${typeof result}`, `${RETURN_FIX}\n${HELPER_FIX}`);
  const scopes = result.scopes ?? [];
  const claims = result.claims ?? {};
  const [pending] = [result, claims].flatMap(Object.entries).find(([, value]) => isThenable(value)) ?? [];
  if (pending) throw invalid(`a promise as "${pending}"`, AWAIT_FIX);
  const id = idOf(result.id);
  const stray = strayKey(result, ['id', 'scopes', 'claims']);
  if (stray) throw invalid(`the unknown field "${stray.key}"`, `${stray.fix}\n${HELPER_FIX}`);
  if (!Array.isArray(scopes) || !scopes.every((scope) => typeof scope === 'string' && isScope(scope)))
    throw invalid('scopes that are not a list of words');
  if (!isObject(claims)) throw invalid('claims that are not an object');
  return signedInCaller(ISSUER, id, scopes, claims);
}

function authRequestOf({ method, headers }: IncomingRequest): AuthRequest {
  let webHeaders: Headers | undefined;
  return {
    method,
    // Null like a missing header, and not undefined, which would equal a variable that is not set.
    bearerToken: bearerTokenIn(String(headers.authorization ?? '')) || null,
    get headers() {
      webHeaders ??= new Headers(
        Object.entries(headers).flatMap(([name, value]): [string, string][] =>
          value === undefined || name.startsWith(':') ? [] : [[name, String(value)]],
        ),
      );
      return webHeaders;
    },
  };
}

/** A database's error, for one, quotes the key that was looked up. */
function withoutCredentials(error: unknown, { headers }: IncomingRequest): unknown {
  if (error instanceof ToolkitError) return error;
  if (error instanceof ToolError && ['AUTHENTICATION_REQUIRED', 'ACCESS_DENIED'].includes(error.code)) return error;
  const credentials = Object.entries(headers)
    .filter(([name]) => isSecretName(name) || /auth|cookie|key/.test(name))
    .flatMap(([, value]) => String(value).split(/[\s;=]+/))
    .filter((part) => part.length >= 8);
  const text = credentials.reduce((rest, part) => rest.replaceAll(part, REDACTED), inspect(error));
  const fix = `Return undefined for a caller that it does not know.\n${HELPER_FIX}`;
  return usageError('serve.authenticate', `It threw ${text}`, fix);
}

async function inTime<T>(result: PromiseLike<T>): Promise<T> {
  const promise = Promise.resolve(result);
  if (await settlesWithin(limits.authenticateMs, promise)) return promise;
  const message = `It did not return within ${formatDuration(limits.authenticateMs)}.`;
  throw usageError('serve.authenticate', message, 'Give what it waits for a shorter timeout.');
}

/** Rejects with a `ToolError` if the function refuses the caller, and with another error if it fails. */
export async function identifyWith(authenticate: Authenticate, request: IncomingRequest): Promise<Caller | undefined> {
  try {
    const result = authenticate(authRequestOf(request), request.original);
    return callerOf(isThenable(result) ? await inTime(result) : result);
  } catch (error) {
    throw withoutCredentials(error, request);
  }
}
