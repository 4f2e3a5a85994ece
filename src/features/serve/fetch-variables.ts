// A server that is packed for fetch has no flags. Its settings are variables, named after a handler's options.
import { usageError } from '../../common/errors.ts';
import { isObject, tryParseJson } from '../../common/json.ts';
import { nearest } from '../../common/suggest.ts';
import type { PackedManifest } from '../../modules/packed.ts';
import type { Variables } from '../../modules/settings/process-env.ts';
import { SERVE_SETTINGS, variableName } from '../../modules/settings/variables.ts';
import type { HandlerOptions } from './handler-options.ts';

interface Reader {
  /** Undefined for invalid text. */
  read(text: string): unknown;
  hint: string;
}

const TEXT: Reader = { read: (text) => text, hint: '' };

const LIST: Reader = {
  read(text) {
    const json = tryParseJson(text);
    return Array.isArray(json) ? json.map(String) : text.split(',').map((item) => item.trim());
  },
  hint: '',
};

const FLAG: Reader = {
  read: (text) => (/^(true|1)$/i.test(text) ? true : /^(false|0)$/i.test(text) ? false : undefined),
  hint: 'Write true or false.',
};

const MILLISECONDS: Reader = {
  read: (text) => (/^[1-9]\d{0,9}$/.test(text) ? Number(text) : undefined),
  hint: 'Write a number of milliseconds, such as 30000.',
};

const READERS = {
  publicUrl: TEXT,
  allowHost: LIST,
  allowOrigin: LIST,
  issuer: LIST,
  audience: LIST,
  introspect: FLAG,
  scopePrefix: TEXT,
  scopeClaim: LIST,
  requestScope: LIST,
  requireClaim: LIST,
  noAuth: FLAG,
  era: { read: (text) => (/^(modern|legacy)$/.test(text) ? text : undefined), hint: 'Write modern or legacy.' },
  callTimeoutMs: MILLISECONDS,
  answerTimeoutMs: MILLISECONDS,
} satisfies Partial<Record<keyof HandlerOptions, Reader>>;

/** `MCPRIG_PUBLIC_URL` for `publicUrl`. */
export const variableFor = (option: string): string => variableName('mcprig', option);

/** A misspelt `MCPRIG_REQUIRE_CLAIM` would otherwise let everyone in. */
function refuseMisspelt(variables: Variables): void {
  const known = [...Object.keys(READERS).map(variableFor), ...SERVE_SETTINGS];
  for (const name of Object.keys(variables)) {
    const meant = known.includes(name) ? undefined : nearest(name, known, 2);
    if (meant) throw usageError('usage', `${name} is not a setting.`, `Did you mean ${meant}?`);
  }
}

export function optionsIn(variables: Variables): HandlerOptions {
  refuseMisspelt(variables);
  if (variables.MCPRIG_STORE) {
    const fix = 'Unset it, or pack with --format node, which also runs on Bun and Deno.';
    throw usageError('usage', 'MCPRIG_STORE is set, but a server that is packed for fetch has no store.', fix);
  }
  const entries = Object.entries(READERS).flatMap(([option, { read, hint }]) => {
    const text = variables[variableFor(option)]?.trim();
    if (!text) return [];
    const value = read(text);
    if (value === undefined) throw usageError('usage', `${variableFor(option)} has a value that cannot be used.`, hint);
    return [[option, value]];
  });
  return Object.fromEntries(entries);
}

const isJson = (value: unknown): boolean =>
  ['number', 'boolean'].includes(typeof value) ||
  Array.isArray(value) ||
  (isObject(value) && Object.getPrototypeOf(value) === Object.prototype);

/** The text and JSON values among a platform's bindings. Bun and Deno pass an object of their own, which has none. */
export const variablesIn = (env: unknown): Variables =>
  Object.fromEntries(
    Object.entries(env ?? {}).flatMap(([name, value]) =>
      typeof value === 'string' ? [[name, value]] : isJson(value) ? [[name, JSON.stringify(value)]] : [],
    ),
  );

/** The constructor would otherwise get `undefined`, or its default. */
export function refuseBindingsAsSettings({ files, classes }: PackedManifest, env: unknown): void {
  const variables = variablesIn(env);
  const settings = files.flatMap(
    (file, index) => classes[index]?.settings.map(({ name }) => variableName(file, name)) ?? [],
  );
  const [name] =
    Object.entries(env ?? {}).find(([key, value]) => value && settings.includes(key) && !(key in variables)) ?? [];
  if (!name) return;
  throw usageError(
    'usage',
    `${name} is a binding, but a constructor's setting can only be text or JSON.`,
    `Remove that parameter. Write import { env } from 'cloudflare:workers', and use env.${name}.`,
  );
}
