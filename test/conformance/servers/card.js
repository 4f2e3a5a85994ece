// A correct Server Card.
const HEADERS = {
  'content-type': 'application/mcp-server-card+json',
  'access-control-allow-origin': '*',
  'access-control-allow-methods': 'GET',
  'access-control-allow-headers': 'Content-Type, If-None-Match',
  'access-control-expose-headers': 'ETag',
  'cache-control': 'public, max-age=3600',
  etag: '"1"',
};

export const isForCard = ({ url }) => url === '/mcp/server-card';

export const cardAt = (url) => ({
  $schema: 'https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json',
  name: 'com.example/reference',
  version: '1.0.0',
  description: 'A correct server.',
  remotes: [{ type: 'streamable-http', url }],
});

export function cardOutcome({ verb, headers }) {
  const status = verb === 'OPTIONS' ? 204 : headers['if-none-match'] === HEADERS.etag ? 304 : 200;
  return { status, headers: { ...HEADERS }, json: status === 200 ? cardAt(`http://${headers.host}/mcp`) : undefined };
}

/** A fault that changes each response that has the card. */
export const withCard = (change) => (c) => {
  if (!isForCard(c)) return undefined;
  const outcome = cardOutcome(c);
  if (outcome.json) change(outcome, c);
  return outcome;
};
