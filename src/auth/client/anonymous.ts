import { isSecretName } from '../../secrets/names.ts';
import type { Endpoint } from '../../transport/http-client.ts';

/** The endpoint without any of the user's credentials. */
export function withoutCredentials(endpoint: Endpoint): Endpoint {
  const url = Object.assign(new URL(endpoint.url), { username: '', password: '' });
  const headers = Object.entries(endpoint.headers ?? {}).filter(([name]) => !isSecretName(name));
  return { ...endpoint, url, headers: Object.fromEntries(headers), authorizer: undefined };
}
