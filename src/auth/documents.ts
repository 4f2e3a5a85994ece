import type { ToolkitError } from '../common/errors.ts';
import { isObject } from '../common/json.ts';
import { displayUrl } from '../common/network.ts';
import { MODERN } from '../protocol/revisions.ts';
import { describeIssue, type Shape } from '../protocol/shape.ts';
import { outage, signInError } from './errors.ts';
import type { OAuthHttpClient } from './oauth-http-client.ts';

export interface Found {
  url: URL;
  json: unknown;
}

/** The first document that `isWanted` accepts. Many sites answer every path with a page or an error of their own. */
export async function firstDocument(
  web: OAuthHttpClient,
  urls: readonly URL[],
  isWanted: (json: unknown) => boolean,
): Promise<Found | undefined> {
  let failure: ToolkitError | undefined;
  for (const url of urls) {
    const { status, json } = await web.document(url);
    if (isWanted(json)) return { url, json };
    failure ??= outage(displayUrl(url), status);
  }
  if (failure) throw failure;
  return undefined;
}

/** Issuers often write `null` for a field that they lack. */
export function checked<T>(shape: Shape<T>, { url, json }: Found): T {
  const value = isObject(json) ? Object.fromEntries(Object.entries(json).filter(([, each]) => each !== null)) : json;
  const issue = shape.at(MODERN).check(value);
  if (!issue) return value as T;
  throw signInError(
    'bad-metadata',
    `The answer from ${displayUrl(url)} is not valid: ${describeIssue(issue, 'document')}.`,
    'This is a fault in that server.',
  );
}
