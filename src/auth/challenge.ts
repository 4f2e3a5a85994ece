// Reads and writes the WWW-Authenticate header.
import type { Headers } from '../protocol/headers.ts';
import { scopesIn } from './scopes.ts';

export interface Challenge {
  /** In lower case, such as `bearer`. */
  schemes: string[];
  error?: string | undefined;
  description?: string | undefined;
  scopes: string[];
  resourceMetadata?: string | undefined;
}

const LONGEST_HEADER = 16 * 1024;
const OAUTH_SCHEMES = ['bearer', 'dpop'];

/** A parameter, or with no value, a scheme. Real servers leave URLs unquoted and commas out. */
const PART = /([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

/** Reads the parameters of the OAuth schemes. Those of any other, such as Basic, are left out. */
export function readChallenge(headers: Headers): Challenge {
  // AWS API Gateway renames the header.
  const header = String(headers['www-authenticate'] ?? headers['x-amzn-remapped-www-authenticate'] ?? '');
  const schemes: string[] = [];
  const parameters = new Map<string, string>();
  for (const [, word = '', quoted, bare] of header.slice(0, LONGEST_HEADER).matchAll(PART)) {
    const name = word.toLowerCase();
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value === undefined) schemes.push(name);
    else if (OAUTH_SCHEMES.includes(schemes.at(-1) ?? '') && !parameters.has(name)) parameters.set(name, value);
  }
  return {
    schemes,
    error: parameters.get('error'),
    description: parameters.get('error_description'),
    scopes: scopesIn(parameters.get('scope')),
    resourceMetadata: parameters.get('resource_metadata'),
  };
}

export function writeChallenge({ error, description, scopes, resourceMetadata }: Omit<Challenge, 'schemes'>): string {
  const all = { error, error_description: description, scope: scopes.join(' '), resource_metadata: resourceMetadata };
  const parameters = Object.entries(all).flatMap(([name, value]) =>
    value ? `${name}="${value.replace(/[^ !#-[\]-~]/g, '?')}"` : [],
  );
  // The scheme must be followed by at least one parameter.
  return `Bearer ${parameters.join(', ') || 'realm="mcp"'}`;
}
