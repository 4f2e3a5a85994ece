// Stops the start for a function that was written as `authenticate` but would never run. A tool or a helper may well
// have such a name, so it must also take our request, and be used nowhere.
import { tryReadFile } from '../../common/files.ts';
import type { JsonObject } from '../../common/json.ts';
import { nearest } from '../../common/suggest.ts';
import { loadError } from '../manifest.ts';
import { AUTHENTICATE, AUTHENTICATE_FIX } from './authenticate.ts';
import { placeOfText } from './error-location.ts';

const COMMENT_OR_STRING = /\/\/.*|\/\*[\s\S]*?\*\/|(["'])(?:\\.|(?!\1)[^\\\n])*\1|`(?:\\[\s\S]|[^\\`])*`/g;
const FIRST_PARAMETER = /^(?:async\s+)?(\w+)\s*=>|^[^(]*\(\s*(?:(\w+)|\{([^}]*)\})/;
const OUR_TYPES = /\bimport\b[^;]*?\b(?:Authenticate|AuthRequest)\b[^;'"]*\bfrom\s*['"]mcprig['"]/;
/** From its name up to the next line that is not indented, other than a closing one. */
const UNEXPORTED = /^(?:(?:async\s+)?function|const|let|var)\s+(\w+)(.*(?:\r?\n(?![^\s})]).*)*)/gm;

/** The source without comments and with empty strings. A template is kept for what it may call, but on one line. */
const codeOf = (source: string): string =>
  source.replace(COMMENT_OR_STRING, (text, mark) =>
    text.startsWith('`') ? text.replace(/\s+/g, ' ') : mark ? '""' : '',
  );

const sourceOf = (file: string): string => String(tryReadFile(file) ?? '').replace(/^\uFEFF/, '');

const isMisspelt = (name: string): boolean => nearest(name, [AUTHENTICATE, 'authentication'], 2) !== undefined;

/** How a function reads its first parameter. A tool's arguments are JSON, so they have no `headers.get`. */
function readsOf(code: string): { headers: boolean; bearerToken: boolean } {
  const [, bare, name = bare, pattern] = FIRST_PARAMETER.exec(code) ?? [];
  if (/^res(p|ponse)?$|^reply$/.test(name ?? '')) return { headers: false, bearerToken: false };
  const fields = pattern ?? (name && new RegExp(`\\{([^{}]*)\\}\\s*=\\s*${name}\\b(?![.[(])`).exec(code)?.[1]) ?? '';
  const reads = (field: string, use = '\\b'): boolean =>
    (name !== undefined && new RegExp(`(?<![\\w.])${name}\\??\\.${field}${use}`).test(code)) ||
    (new RegExp(`\\b${field}\\b`).test(fields) && new RegExp(`(?<![\\w.])${field}${use}`).test(code));
  return { headers: reads('headers', '\\??\\.(get|has)\\('), bearerToken: reads('bearerToken') };
}

const hasOurType = (name: string, source: string): boolean =>
  OUR_TYPES.test(source) &&
  new RegExp(
    `\\b${name}\\s*(:\\s*Authenticate\\b|(=\\s*(async\\s*)?(function\\s*)?)?\\([^()]*:\\s*AuthRequest\\b)`,
  ).test(codeOf(source));

function isUsed(name: string, files: readonly string[]): boolean {
  const code = files
    .filter((file) => /\.[cm]?[jt]sx?$/.test(file))
    .map((file) => codeOf(sourceOf(file)).replace(/\bexport\s*\{[^}]*\}/g, ''));
  return code.join('\n').split(new RegExp(`\\b${name}\\b`)).length > 2;
}

/** Looks at one module of a server that checks no caller. */
export class IgnoredAuthenticate {
  readonly #file: string;
  readonly #source: string;
  readonly #projectFiles: readonly string[];

  constructor(file: string, projectFiles: readonly string[]) {
    this.#file = file;
    this.#source = sourceOf(file);
    this.#projectFiles = projectFiles;
  }

  refuseAtTopLevel(namespace: JsonObject): void {
    for (const [name, value] of Object.entries(namespace))
      if (typeof value === 'function') this.refuse('export', name, String(value));
    for (const [, name = '', code = ''] of codeOf(this.#source).matchAll(UNEXPORTED))
      if (name === AUTHENTICATE) this.refuse('unexported function', name, code.replace(/^\s*=\s*/, ''), [this.#file]);
  }

  /** `owners` are the module's class, its prototype and its instance. */
  refuseInClass(owners: object[]): void {
    for (const [name, { value }] of owners.flatMap((owner) => Object.entries(Object.getOwnPropertyDescriptors(owner))))
      if (typeof value === 'function') this.refuse('class member', name, String(value));
  }

  /** `users` are the files that could use it. */
  refuse(
    what: 'export' | 'unexported function' | 'class member',
    name: string,
    code: string,
    users = this.#projectFiles,
  ): void {
    if (!/^\w+$/.test(name) || name === 'default') return;
    const reads = /auth/i.test(name) || isMisspelt(name) ? readsOf(code) : undefined;
    // A method may be a tool with a `bearerToken` argument.
    const takesRequest = reads?.headers || (reads?.bearerToken && what !== 'class member' && isMisspelt(name));
    if (!(takesRequest || hasOurType(name, this.#source)) || isUsed(name, users)) return;
    throw loadError(
      placeOfText(this.#file, `${name}(`, `${name} =`, `${name}:`, `as ${name}`),
      `The ${what} "${name}" would be ignored, and no caller would be checked.`,
      `${AUTHENTICATE_FIX}\nIf it is for something else, move it to a file that is not a module, or remove it.`,
    );
  }
}
