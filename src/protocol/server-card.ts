// The Server Cards extension. A card is a public document beside the endpoint, so it adds no method or capability.
import { withoutFinalSlash } from '../common/network.ts';
import type { Extension } from './extensions.ts';
import { MODERN } from './revisions.ts';
import * as s from './shape.ts';
import { icon, text } from './shapes/base.ts';

export const SERVER_CARDS = {
  id: 'io.modelcontextprotocol/server-card',
  about: { title: 'Server Cards', stage: 'Final (SEP-2127)', date: '2026-10-06' },
  settings: {},
} as const satisfies Extension;

export const CARD_TYPE = 'application/mcp-server-card+json';
export const CARD_SCHEMA = 'https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json';
/** Follows the endpoint's path. */
export const CARD_SUFFIX = '/server-card';

/** In a card and in the MCP Registry's `server.json` alike. */
export const LONGEST_DESCRIPTION = 100;

/** The reverse-DNS form, such as `com.example/weather`. */
export const isRegistryName = (name: string): boolean => /^(?=.{3,200}$)[a-z\d.-]+\/[\w.-]+$/i.test(name);

const RANGE = /^[\^~<>=]|\|\||^v?\d[\d.]* - v?\d|^(v?\d+\.){0,2}[x*](\.[x*])*$/i;
const lengthOf = (value: string): number => [...value].length;

export const isCardVersion = (version: string): boolean => lengthOf(version) <= 255 && !RANGE.test(version);

const PREFIXED_KEY = /^[a-z]([a-z\d-]*[a-z\d])?(\.[a-z]([a-z\d-]*[a-z\d])?)*\/([a-z\d]([\w.-]*[a-z\d])?)?$/i;
const REMOTE_URL = /^(https?:\/\/\S+|\{[a-zA-Z_]\w*\}\S*)$/;

const uri = s.where(s.string, 'a URI', (value) => !/\s/.test(value) && URL.canParse(value));
const line = s.where(
  s.string,
  `1 to ${LONGEST_DESCRIPTION} characters`,
  (value) => value !== '' && lengthOf(value) <= LONGEST_DESCRIPTION,
);
const texts = s.optional(s.array(s.string));
const flag = s.optional(s.boolean);

const input = s.object({
  description: text,
  isRequired: flag,
  isSecret: flag,
  format: s.optional(s.literal('string', 'number', 'boolean', 'filepath')),
  default: text,
  placeholder: text,
  value: text,
  choices: texts,
});
const variables = s.optional(s.record(input));

const remote = s.object({
  type: s.literal('streamable-http', 'sse'),
  url: s.where(s.string, 'an HTTP URL, or start with a {variable}', (value) => REMOTE_URL.test(value)),
  headers: s.optional(s.array(s.object({ ...input.fields, name: s.string, variables }))),
  variables,
  supportedProtocolVersions: texts,
  extensionsInfo: s.optional(
    s.where(s.record(s.anyObject), 'keyed by extension ids, such as com.example/name', (value) =>
      Object.keys(value).every((key) => PREFIXED_KEY.test(key)),
    ),
  ),
});

const serverCard = s.object({
  $schema: s.literal(CARD_SCHEMA),
  name: s.where(s.string, 'in reverse-DNS form, such as com.example/weather', isRegistryName),
  version: s.where(s.string, 'one version of at most 255 characters, and not a range', isCardVersion),
  description: line,
  title: s.optional(line),
  websiteUrl: s.optional(uri),
  repository: s.optional(
    s.object({
      url: uri,
      source: s.string,
      subfolder: s.optional(
        s.where(s.string, 'a clean relative path', (path) => !/^\/|\/\/|\\|(^|\/)\.\.?(\/|$)/.test(path)),
      ),
      id: text,
    }),
  ),
  icons: s.optional(s.array(s.object({ ...icon.fields, src: uri }))),
  remotes: s.optional(s.array(remote)),
  _meta: s.optional(s.anyObject),
});

export type ServerCard = s.Infer<typeof serverCard>;

/** The first thing that is wrong with it, such as `card/name is required`. */
export function cardProblem(value: unknown): string | undefined {
  const issue = serverCard.at(MODERN).check(value);
  return issue && s.describeIssue(issue, 'card');
}

/** The reserved place. It has neither the endpoint's user nor its query, which may be credentials. */
export function cardUrlOf(endpoint: string | URL): URL {
  const { origin, pathname } = new URL(endpoint);
  return new URL(origin + withoutFinalSlash(pathname) + CARD_SUFFIX);
}
