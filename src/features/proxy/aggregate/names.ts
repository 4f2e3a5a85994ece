// The names under which several servers, and their tools and prompts, are offered as one.
import { basename } from 'node:path';
import { crypto } from '../../../common/crypto.ts';
import { limits } from '../../../common/limits.ts';
import { isLoopback } from '../../../common/network.ts';
import { moduleName } from '../../../modules/discover.ts';
import { NameMap } from '../../../sampling/tool-names.ts';
import type { ParsedTarget } from '../../../targets/target.ts';

const HASH_LENGTH = 6;

/** It has no underscore, so the first one in `server_name` always ends the server's half. */
export const serverName = (text: string): string =>
  text
    .replace(/[^a-z\d]+/gi, '-')
    .replace(/^-/, '')
    .slice(0, limits.proxiedNameLength)
    .replace(/-$/, '');

/**
 * The prefix of a config's entry, given the names of all its entries. One that would be empty or another's ends with a
 * hash of the name, so that it does not depend on the order of the entries.
 */
export function prefixInConfig(name: string, names: readonly string[]): string {
  // The end of a long path is what tells it from the others.
  const plain = (text: string): string => serverName(text.length > limits.proxiedNameLength ? basename(text) : text);
  const prefix = plain(name);
  if (prefix !== '' && (prefix === name || !names.some((other) => other !== name && plain(other) === prefix)))
    return prefix;
  const hash = crypto().hash('sha256', name).slice(0, HASH_LENGTH);
  return serverName(`${prefix.slice(0, limits.proxiedNameLength - HASH_LENGTH - 1) || 'server'}-${hash}`);
}

export const prefixed = (server: string, name: string): string => `${server}_${name}`;

/** Prefixed names as every host takes them. Sorted, so that two that become the same are numbered alike in every list. */
export const shownNames = (server: string, names: readonly string[]): NameMap =>
  new NameMap(names.toSorted().map((name) => prefixed(server, name)));

export function unprefixed(text: string): [server: string, name: string] | undefined {
  const at = text.indexOf('_');
  return at < 0 ? undefined : [text.slice(0, at), text.slice(at + 1)];
}

/** Programs and subcommands that only run what follows them. */
const RUNNER = /^(node|npx|pnpx|bunx?|deno|tsx|uvx?|pipx|python[\d.]*|npm|pnpm|yarn|run|exec|dlx)$/;
/** Words that do not tell one server from another. */
const COMMON_WORD = /^(mcp|server|www|api)$/i;

const withoutCommonWords = (words: string[]): string[] =>
  words.every((word) => COMMON_WORD.test(word)) ? words : words.filter((word) => !COMMON_WORD.test(word));

function nameOfUrl({ hostname, port }: URL): string {
  if (isLoopback(hostname)) return `localhost-${port}`;
  if (!hostname.includes('.') || /^[\d.]+$/.test(hostname)) return `${hostname}-${port}`;
  return withoutCommonWords(hostname.split('.').slice(0, -1))[0] ?? '';
}

function nameOfCommand(words: readonly string[]): string {
  const names = words.filter((word) => !word.startsWith('-')).map((word) => basename(word));
  const [name = ''] = [...names.filter((each) => !RUNNER.test(each.replace(/\.(exe|cmd)$/i, ''))), ...names];
  return withoutCommonWords(name.replace(/(?<=.)(@|==).*|\.\w+$/g, '').split(/[-_]/)).join('-');
}

/** It comes from what the user wrote, and not from the server, which may be down or may report another's name. */
export function defaultName(target: ParsedTarget): string {
  if (target.entry) return target.entry.name;
  if (!('command' in target)) return nameOfUrl(new URL(target.url));
  const { command, args = [] } = target;
  return target.hosted ? moduleName(args[2] ?? '') : nameOfCommand([command, ...args]);
}
