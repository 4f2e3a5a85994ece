// The rules for a Server Card that need no MCP connection. `conformance` and `doctor` share them.
import { isInternalHost } from '../../auth/ssrf-guard.ts';
import type { CardResponse } from '../../client/features/server-card.ts';
import { ToolkitError } from '../../common/errors.ts';
import { displayUrl, mediaTypeOf, parseWebUrl } from '../../common/network.ts';
import { quote } from '../../common/text.ts';
import type { ServerCard } from '../../protocol/server-card.ts';
import { isSecretName } from '../../secrets/names.ts';
import { Redactor } from '../../secrets/redactor.ts';
import { isPlaceholder } from '../../secrets/values.ts';
import { broken, type Check, pass, skip, stop, untested } from '../check.ts';
import type { SpecRule } from '../rule.ts';
import type { ServedCard } from './served-card.ts';

export type CardCheck = SpecRule & Pick<Check<ServedCard>, 'run'>;

const REPOSITORY = 'https://github.com/modelcontextprotocol/ext-server-card/blob/main';
export const CARD_PAGE = `${REPOSITORY}/docs/discovery.md`;
const MEDIA_TYPE = 'application/mcp-server-card+json';
const ORIGIN = 'https://client.example';

const lists = ({ headers }: CardResponse, name: string, item: string): boolean =>
  String(headers[name] ?? '')
    .split(',')
    .some((each) => ['*', item.toLowerCase()].includes(each.trim().toLowerCase()));

async function again(card: ServedCard, request: Parameters<ServedCard['request']>[0]): Promise<CardResponse> {
  const response = await card.request(request);
  if (response instanceof ToolkitError) stop(untested(response.message, response.fix));
  return response.status === 429 ? stop(untested('The card is rate-limited.', 'Run again later.')) : response;
}

/** Neither a template, such as `Bearer {token}`, nor a placeholder. */
const isFilledIn = (value: string | undefined): boolean =>
  value !== undefined && !value.includes('{') && !isPlaceholder(value.replace(/^(bearer|basic|token)\b */i, ''));

/** Where the card has a credential. The values themselves stay out of the report. */
function credentialsIn(card: ServerCard): string[] {
  const redactor = new Redactor();
  const isDetected = (text: string): boolean => redactor.text(text) !== text;
  const inRemotes = (card.remotes ?? []).flatMap(({ url, headers = [], variables = {} }) => {
    const inputs = [...headers, ...[variables, ...headers.map((header) => header.variables ?? {})].flatMap(named)];
    const filled = inputs.filter(
      ({ name, isSecret, value, default: preset }) =>
        (isSecret ?? isSecretName(name)) && (isFilledIn(value) || isFilledIn(preset)),
    );
    const inUrl = isDetected(url.replace(/[^/?&]*\{\w+\}[^/?&]*/g, ''));
    return [...(inUrl ? ['the URL of a remote'] : []), ...filled.map(({ name }) => `the input ${quote(name)}`)];
  });
  const { description, websiteUrl, repository } = card;
  const fields = Object.entries({ description, websiteUrl, repository: repository?.url });
  return [...inRemotes, ...fields.flatMap(([field, text]) => (text && isDetected(text) ? field : []))];
}

const named = <Input>(inputs: Record<string, Input>) =>
  Object.entries(inputs).map(([name, input]) => ({ ...input, name }));

function internalRemotesOf({ remotes = [] }: ServerCard): string[] {
  const hosts = remotes.flatMap(({ url }) => parseWebUrl(url)?.hostname ?? []);
  return hosts.filter((host) => !host.includes('{') && isInternalHost(host));
}

export const cardSchema: CardCheck = {
  id: 'card.schema',
  title: 'The Server Card is valid',
  level: 'MUST',
  spec: `${REPOSITORY}/schema.ts`,
  fix: 'Make the card follow the v1 Server Card schema.',
  async run(card) {
    const { problem } = await card.response();
    return problem ? broken(`The Server Card is not valid: ${problem}.`) : pass();
  },
};

export const cardPublic: CardCheck = {
  id: 'card.public',
  title: 'The Server Card has no credential and no private endpoint',
  level: 'MUST',
  spec: `${CARD_PAGE}#information-disclosure`,
  fix: 'Remove it, and replace a credential that was published. Ask for a secret with an input that has isSecret and no value.',
  async run(served) {
    const card = await served.valid();
    const places = credentialsIn(card);
    if (places.length > 0) return broken(`The Server Card has a credential in ${places.join(', ')}.`);
    const { url } = await served.response();
    const hosts = isInternalHost(url.hostname) ? [] : internalRemotesOf(card);
    return hosts.length > 0
      ? broken(`The public Server Card names the private address ${hosts.map(quote).join(', ')}.`, {
          fix: 'Give each remote the URL at which clients reach it. With mcprig, set --public-url.',
        })
      : pass();
  },
};

export const CARD_CHECKS: CardCheck[] = [
  cardSchema,
  cardPublic,
  {
    id: 'card.https',
    title: 'A Server Card in production is served over HTTPS',
    level: 'MUST',
    spec: `${CARD_PAGE}#transport-security`,
    fix: 'Serve the card over HTTPS. Behind a proxy that ends TLS, redirect to https:// URLs.',
    async run(card) {
      const elsewhere = await card.elsewhere();
      const url = elsewhere?.pathname.includes('server-card') ? elsewhere : (await card.response()).url;
      if (url.protocol === 'https:') return pass();
      return isInternalHost(url.hostname)
        ? skip('Plain HTTP is allowed in local development.')
        : broken(`The Server Card is at ${displayUrl(url)}, on plain HTTP.`);
    },
  },
  {
    id: 'card.cors',
    title: 'A page of any origin can read the Server Card',
    level: 'MUST',
    spec: `${CARD_PAGE}#cors-requirements`,
    fix: 'Send Access-Control-Allow-Origin: *, -Allow-Methods: GET, -Allow-Headers: Content-Type, If-None-Match, and -Expose-Headers: ETag.',
    async run(card) {
      await card.response();
      const got = await again(card, { headers: { origin: ORIGIN } });
      if (!got.isCard) return broken(`A request for the Server Card from another origin got HTTP ${got.status}.`);
      const preflight = await again(card, {
        method: 'OPTIONS',
        headers: {
          origin: ORIGIN,
          'access-control-request-method': 'GET',
          'access-control-request-headers': 'content-type,if-none-match',
        },
      });
      // The specification does not say which of the two responses has the headers that only a preflight needs.
      const allows = (name: string, item: string) => [got, preflight].some((each) => lists(each, name, item));
      const missing = Object.entries({
        'Access-Control-Allow-Origin: *': lists(got, 'access-control-allow-origin', ORIGIN),
        'Access-Control-Allow-Methods: GET': allows('access-control-allow-methods', 'GET'),
        'Access-Control-Allow-Headers: Content-Type': allows('access-control-allow-headers', 'Content-Type'),
        'Access-Control-Allow-Headers: If-None-Match': allows('access-control-allow-headers', 'If-None-Match'),
        'Access-Control-Expose-Headers: ETag': lists(got, 'access-control-expose-headers', 'ETag'),
      }).flatMap(([header, isSent]) => (isSent ? [] : header));
      return missing.length > 0 ? broken(`The Server Card is served without ${missing.join(', ')}.`) : pass();
    },
  },
  {
    id: 'card.media-type',
    title: 'The Server Card has its own media type',
    level: 'SHOULD',
    spec: `${CARD_PAGE}#hosted-server-card-location`,
    fix: `Send Content-Type: ${MEDIA_TYPE}.`,
    async run(card) {
      const type = mediaTypeOf((await card.response()).headers['content-type']);
      return type === MEDIA_TYPE ? pass() : broken(`The Server Card is served as ${quote(type)}.`);
    },
  },
  {
    id: 'card.caching',
    title: 'The Server Card can be cached and revalidated',
    level: 'SHOULD',
    spec: `${CARD_PAGE}#caching`,
    fix: 'Send Cache-Control: public, max-age=3600 and an ETag, and answer a matching If-None-Match with 304.',
    async run(card) {
      const { etag, 'cache-control': cacheControl } = (await card.response()).headers;
      if (!cacheControl || !etag)
        return broken(`The Server Card is served without ${cacheControl ? 'an ETag' : 'Cache-Control'}.`);
      const { status, headers } = await again(card, { headers: { 'if-none-match': String(etag) } });
      if (status === 304) return pass();
      return status === 200 && headers.etag !== etag
        ? untested("The card's ETag changed between two requests.", 'Give an unchanged card the same ETag.')
        : broken(`A request for the Server Card with its ETag in If-None-Match got HTTP ${status}, not 304.`);
    },
  },
];
