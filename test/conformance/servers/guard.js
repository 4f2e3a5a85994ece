// OAuth in front of the reference server, which is also its own issuer. Each option replaces one correct part.
const USERS = ['Bearer token-of-ann', 'Bearer token-of-bob'];

export const SIGNED_IN = {
  headers: { authorization: USERS[0] },
  otherUserToken: 'token-of-bob',
  foreignToken: 'token-for-elsewhere',
};

export const guard =
  ({
    metadata = () => ({}),
    accepts = (header) => USERS.includes(header),
    challenge = (origin) => `Bearer resource_metadata="${origin}/.well-known/oauth-protected-resource", scope="read"`,
  } = {}) =>
  ({ headers, url }) => {
    const origin = `http://${headers.host}`;
    const endpoints = { authorization_endpoint: `${origin}/authorize`, token_endpoint: `${origin}/token` };
    const documents = {
      '/.well-known/oauth-protected-resource': metadata && {
        resource: `${origin}/mcp`,
        authorization_servers: [origin],
        scopes_supported: ['read'],
        ...metadata(origin),
      },
      '/.well-known/oauth-authorization-server': {
        issuer: origin,
        ...endpoints,
        code_challenge_methods_supported: ['S256'],
      },
    };
    if (url.startsWith('/.well-known')) return documents[url] ? { json: documents[url] } : { status: 404 };
    return accepts(headers.authorization)
      ? undefined
      : { status: 401, headers: { 'www-authenticate': challenge(origin) } };
  };
