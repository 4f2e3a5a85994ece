import type { IncomingMessage } from 'node:http';
import type { AuthPolicy } from '../../auth/resource-server/auth-policy.ts';
import type { Authenticate } from '../../auth/resource-server/authenticate-function.ts';
import { type OneOrMore, type TokenOptions, tokenSettingsOf } from '../../auth/resource-server/token-settings.ts';
import { usageError } from '../../common/errors.ts';
import { HOSTNAME, ISSUER, ORIGIN, type SettingParser, WEB_URL, WEBHOOK_ORIGIN } from '../../common/setting-parsers.ts';
import { quote } from '../../common/text.ts';
import { type Era, MODERN } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import type { ServerOptions } from '../../server/server.ts';
import type { HttpSettings } from './http-settings.ts';
import { definitionCheck } from './server-auth.ts';

/** Each does what the flag of `serve` with its name does. */
export interface HandlerOptions<Original = IncomingMessage> extends TokenOptions {
  /** The URL at which clients reach the handler. An issuer needs it, as the audience of its tokens. */
  publicUrl?: string | URL | undefined;
  allowHost?: OneOrMore;
  allowOrigin?: OneOrMore;
  allowWebhook?: OneOrMore;
  issuer?: OneOrMore;
  /** Identifies each caller. Its second argument is your framework's request or context, with your `user` on it. */
  authenticate?: Authenticate<Original>;
  /** Checks no caller, on any address and whatever the modules ask for. */
  noAuth?: boolean | undefined;
  name?: string | undefined;
  era?: Era | undefined;
  /** With `false`, nothing is kept between requests, and whatever needs that is refused. */
  store?: string | false | undefined;
  prefix?: boolean | undefined;
  /** The path of a folder of skills. */
  skills?: string | undefined;
  watch?: boolean | undefined;
  noInstall?: boolean | undefined;
  callTimeoutMs?: number | undefined;
  answerTimeoutMs?: number | undefined;
  taskLifetimeMs?: number | undefined;
  maxSessions?: number | undefined;
  sessionTimeoutMs?: number | undefined;
}

const text = s.optional(s.string);
const texts = s.optional(s.either(s.string, s.array(s.string)));
const flag = s.optional(s.boolean);
const amount = s.optional(s.naturalNumber);

// Checked at run time, since `noAuth: 'false'` from an environment variable must not count as true.
const SHAPE = s.object({
  publicUrl: s.optional(s.anything),
  allowHost: texts,
  allowOrigin: texts,
  allowWebhook: texts,
  issuer: texts,
  audience: texts,
  introspect: flag,
  scopePrefix: text,
  scopeClaim: texts,
  requestScope: texts,
  requireClaim: texts,
  authenticate: s.optional(s.anything),
  noAuth: flag,
  name: text,
  era: s.optional(s.literal('modern', 'legacy')),
  store: s.optional(s.either(s.string, s.boolean)),
  prefix: flag,
  skills: text,
  watch: flag,
  noInstall: flag,
  callTimeoutMs: amount,
  answerTimeoutMs: amount,
  taskLifetimeMs: amount,
  maxSessions: amount,
  sessionTimeoutMs: amount,
} satisfies Record<keyof HandlerOptions, s.Shape>);

export const OPTION_NAMES = Object.keys(SHAPE.fields);

const parsedOption = <T>(option: unknown, name: string, { read, hint }: SettingParser<T>): T[] =>
  [option ?? []].flat().map((given) => {
    const value = read(String(given));
    if (value === undefined) throw usageError('usage', `${quote(String(given))} cannot be used as ${name}.`, hint);
    return value;
  });

/** `spell` turns an option's name into what the user typed, for errors. */
export function httpSettingsOf<Original>(
  options: HandlerOptions<Original>,
  spell = (name: string): string => name,
): HttpSettings {
  const issue = SHAPE.at(MODERN).check(options);
  if (issue) throw usageError('usage', `${s.describeIssue(issue, 'options')}.`, 'Correct that option.');

  if (Object.is(options.store, true))
    throw usageError('usage', 'store cannot be true.', 'Name a store, or leave the option out.');

  const all = <T>(name: keyof HandlerOptions, parser: SettingParser<T>): T[] =>
    parsedOption(options[name], spell(name), parser);
  const [publicUrl] = all('publicUrl', WEB_URL);
  const issuers = [...new Set(all('issuer', ISSUER))];
  const open = options.noAuth ?? false;
  if (issuers.length > 0 && open)
    throw usageError('usage', `${spell('issuer')} and ${spell('noAuth')} contradict each other.`, 'Remove one.');
  if (issuers.length > 0 && !publicUrl)
    throw usageError(
      'usage',
      'Tokens are made for one URL, which a handler cannot know.',
      `Add ${spell('publicUrl')}.`,
    );
  // Undefined too, which is what a wrong import gives.
  if ('authenticate' in options && typeof options.authenticate !== 'function')
    throw usageError('usage', 'authenticate is not a function.', 'Give it one, or leave the option out.');
  if (options.authenticate && open)
    throw usageError('usage', 'authenticate and noAuth contradict each other.', 'Remove one.');
  return {
    // The application chooses the address, so the handler checks each request's local address instead.
    address: { hostname: 'localhost', port: 0 },
    publicUrl,
    allowHosts: all('allowHost', HOSTNAME),
    allowOrigins: all('allowOrigin', ORIGIN),
    open,
    issuers,
    ...tokenSettingsOf(options, issuers, spell),
    authenticate: options.authenticate as Authenticate | undefined,
    localIssuer: false,
  };
}

export function serverOptionsOf(options: HandlerOptions<never>, policy: AuthPolicy): ServerOptions {
  const { era, callTimeoutMs, answerTimeoutMs, taskLifetimeMs, maxSessions, sessionTimeoutMs } = options;
  return {
    era,
    callTimeoutMs,
    answerTimeoutMs,
    taskLifetimeMs,
    sessions: { most: maxSessions, idleMs: sessionTimeoutMs },
    checkEntry: definitionCheck(policy),
    authPolicy: policy,
    allowWebhook: parsedOption(options.allowWebhook, 'allowWebhook', WEBHOOK_ORIGIN),
  };
}
