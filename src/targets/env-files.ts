// The `.env` files that a started server reads. Their secrets must stay out of what a command prints and writes.
import { basename, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { readTextFile } from '../common/files.ts';
import { discover } from '../modules/discover.ts';
import { envValuesOf } from '../modules/settings/env-files.ts';
import type { Redactor } from '../secrets/redactor.ts';
import type { Command } from '../transport/start-command.ts';

type Variable = [name: string, value: string | undefined];

export const MCPRIG = /^mcprig(?:\.(?:js|cmd)|@.*)?$/;
/** As Node, uv, Deno and Docker write it. */
const ENV_FILE_FLAG = /^--env-file(?:-if-exists)?(?:=(.+))?$/s;

const variablesOf = new WeakMap<Command, Variable[]>();

/** A file that cannot be read is skipped. The server cannot read it either, and reports why. */
function orNone(read: () => Variable[]): Variable[] {
  try {
    return read();
  } catch {
    return [];
  }
}

/** The paths that `mcprig serve` may mean. A word after a flag may be its value, and then the default is one too. */
function servedPaths(words: readonly string[]): string[] {
  const at = words.findIndex((word, index) => word === 'serve' && MCPRIG.test(basename(words[index - 1] ?? '')));
  if (at === -1) return [];
  const rest = words.slice(at + 1);
  const path = rest.find((word, index) => !word.startsWith('-') && !/^-[^=]*$/.test(rest[index - 1] ?? ''));
  return path === undefined ? [...rest.filter((word) => !word.startsWith('-')), '.'] : [path];
}

/** A script such as the one after `sh -c`, as words. */
const wordsOf = (script: string): string[] =>
  (script.match(/(?:"[^"]*"|'[^']*'|[^\s"';&|])+/g) ?? []).map((word) => word.replace(/["']/g, ''));

/**
 * Loaders disagree about a `#` inside a value, a name that is set twice and `${NAME}`, so every interpretation is
 * returned.
 */
function interpretationsOf(text: string): Variable[] {
  const parsed = parseEnv(text) as Record<string, string | undefined>;
  const expand = (value: string): string =>
    value.replace(/\$\{(\w+)\}/g, (whole, name: string) => process.env[name] ?? parsed[name] ?? whole);
  const lines = text.matchAll(/^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(["']?)(.*?)\2(?:[ \t]+#.*|[ \t]*)$/gm);
  return [
    ...Object.entries(parsed),
    ...Array.from(lines, ([, name = '', , value = '']): Variable => [name, expand(value)]),
  ];
}

function read({ command, args = [], cwd = '.' }: Command): Variable[] {
  const words = [
    command,
    ...args.flatMap((word, index) => (/^(-l?c|\/c)$/i.test(args[index - 1] ?? '') ? wordsOf(word) : word)),
  ];
  const served = servedPaths(words);
  const files = words.flatMap((word, index) => {
    const [flag, path = words[index + 1]] = ENV_FILE_FLAG.exec(word) ?? [];
    return flag && path ? path : [];
  });
  // Most other servers load the one in their working directory, and so does `npm start` for modules.
  if (served.length === 0) files.push('.env');
  return [
    ...served.flatMap((path) => orNone(() => envValuesOf(discover(resolve(cwd, path))))),
    ...files.flatMap((path) => orNone(() => interpretationsOf(readTextFile(resolve(cwd, path))))),
  ];
}

export function learnEnvFiles(target: Command, secrets: Redactor): void {
  const variables = variablesOf.get(target) ?? read(target);
  variablesOf.set(target, variables);
  // A variable that is already set wins over the file.
  for (const [name, value] of variables)
    for (const each of [target.env?.[name] ?? process.env[name], value]) if (each) secrets.addSetting(name, each);
}
