// Secrets that follow their name in text: `password=…`, `"api_key": "…"`, `--token …`, `<secret>…</secret>`.
import type { NameKind } from './names.ts';
import { type Found, matchAt } from './spans.ts';
import { isPlaceholder, isSecretUnder, looksGenerated, looksLikePassword, SEED_PHRASE } from './values.ts';

export interface Names {
  /** A global pattern that finds a part of every name that may hold a secret. */
  readonly hints: RegExp;
  kindOf(name: string): NameKind | undefined;
}

const NAME_REST = /[\w-]*/y;
const LONGEST_NAME = 64;
const FIRST_WORD = /\b(api|access|secret|private|auth|refresh|license) $/i;
/** Also as in `**Password:** …` and `<add key="Password" value="…">`. */
const SEPARATOR =
  /(?<tag>>)|(?:\\{0,7}["'`]|\*\*)?(?:\]| value)?(?<sign>[ \t]{0,8}(?:=>|:=|=(?!=)|:(?!:)(?:\*\*(?= ))?)[ \t]{0,40})|(?<space> (?:is:? |was )?)/y;
const QUOTE = /\\{0,7}["'`]/y;
const SCHEME = /(?:Bearer|Basic|Token|DPoP|Bot|ApiKey|Key|SSWS|Negotiate|NTLM) +/iy;
/** It ends at an escaped line break or quote too. */
const BARE = /(?:[^\s"'`<&;,\\]|\\(?![nrt"'\\])|[&;,](?![\w.-]{1,40}[=:]|[\s"'\\]|$)){1,4096}/y;
const IN_QUERY = /[^\s"'`<>&#\\)]{1,4096}/y;
/** Semicolons separate the settings of a connection string, so a value may contain spaces. */
const IN_CONNECTION_STRING = /\{[^}\n]{1,256}\}|[^;\n"'\\]{1,256}(?=;)/y;
const IN_TAG = /[^<\n]{1,4096}(?=<\/)/y;
const COOKIE = /([\w.-]{1,64}=)([^\s;"'\\]{0,4096})(?:; ?)?/y;
const LINE_END = /[ \t]*(?:$|[\r\n#]|\\[rn])/y;
const LONGEST_QUOTED = 4_096;

/** In a URL's query, these hold a credential if the value looks generated. */
const QUERY_NAME = /^(?:key|appid|auth|sig|(?:x-(?:amz|goog)-)?signature)$/i;
/** The start of a structure, a variable, a call or an index, and a member that is named for its secret. */
const CODE = new RegExp(
  [
    /^[[{(!=>|*&]+(?:\W|[A-Za-z]*\W*$)/,
    /^\$[A-Za-z_({][\w{}().-]*$/,
    /^[A-Za-z_$][\w$.?]*(?:\((?:$|\)|[a-z_][\w.]*(?:[()]|$))|\[(?:$|\w*\]))/,
    /^(?:self|this|process|os|env|req|args|opts|options|config|settings)\??\.[\w.?!]+$/,
    /^[A-Za-z_$][\w$.?]*\.\w*(?:[Pp]assword|[Ss]ecret|[Tt]oken|[Kk]ey|[Vv]alue|[A-Z]{3})$/,
  ]
    .map(({ source }) => source)
    .join('|'),
);
/** As in "use --token to sign in". */
const JOINING_WORD =
  /^(?:a|an|and|are|as|by|can|flag|for|if|in|is|must|on|option|or|requires|the|to|was|when|will|with)$/;
const NAMES_A_SECRET = /^[a-z_]*(?:pass|password|pwd|secret|token|key|value|auth|credentials?)$/i;

function nameAround(text: string, at: number): { name: string; start: number; end: number } {
  let start = at;
  while (start > at - LONGEST_NAME && /[\w-]/.test(text[start - 1] ?? '')) start--;
  // The letter of an escape such as \n is no part of the name.
  if (text[start - 1] === '\\' && /[nrt]/.test(text[start] as string) && start < at) start++;
  const end = at + (matchAt(NAME_REST, text, at)?.[0].length ?? 0);
  return { name: text.slice(start, end), start, end };
}

/** The index of the quote that closes a string on this line, or the end of a truncated text. */
function closingQuote(text: string, quote: string, from: number): number | undefined {
  const escapes = quote.length - 1;
  let backslashes = 0;
  for (let at = from; at < from + LONGEST_QUOTED; at++) {
    if (at === text.length) return at;
    if (text[at] === '\n') return undefined;
    if (text[at] === quote.at(-1) && backslashes % (2 * escapes + 2) === escapes) return at - escapes;
    backslashes = text[at] === '\\' ? backslashes + 1 : 0;
  }
  return undefined;
}

/** Without the punctuation of the sentence or the structure around it. */
function trimEnd(value: string): string {
  let end = value.length;
  while (end > 0 && '.:)]}'.includes(value[end - 1] as string)) end--;
  return /[[{(]/.test(value) ? value : value.slice(0, end);
}

/**
 * Where to continue after a value that is not a secret. A short one may contain a pair; a long one is skipped, to stay
 * linear.
 */
const resumeAfter = (value: string, at: number): number => (value.length > 512 ? at + value.length - LONGEST_NAME : at);

class PairReader {
  readonly #text: string;
  readonly #found: Found[];
  readonly #isLog: boolean;

  constructor(text: string, found: Found[], isLog: boolean) {
    this.#text = text;
    this.#found = found;
    this.#isLog = isLog;
  }

  /** Returns the index at which to continue the search. */
  read(name: string, start: number, end: number, names: Names): number {
    const text = this.#text;
    const separator = matchAt(SEPARATOR, text, end);
    if (!separator || end - start > 2 * LONGEST_NAME) return end;
    const { tag, sign, space } = separator.groups ?? {};
    const at = end + separator[0].length;
    const before = text[start - 1] ?? '\n';
    const kind = names.kindOf(this.#fullName(name, start));

    if (sign === '=' && (before === '?' || before === '&')) {
      const value = trimEnd(matchAt(IN_QUERY, text, at)?.[0] ?? '');
      const isSecret = QUERY_NAME.test(name) ? value.length >= 12 && looksGenerated(value) : this.#holds(kind, value);
      return isSecret ? this.#add(name, at, value) : resumeAfter(value, at);
    }
    if (kind === undefined || kind === 'descriptive') return end;
    // As in "Boarding pass: LH2041".
    if (/^pass$/i.test(name) && sign?.[0] === ':' && /^[a-z] $/.test(text.slice(start - 2, start)) && !this.#isLog)
      return end;
    if (tag) {
      const value = before === '<' ? (matchAt(IN_TAG, text, at)?.[0] ?? '') : '';
      return this.#holds(kind, value) ? this.#add(name, at, value) : end;
    }
    const isFlag = name.startsWith('--');
    const quote = matchAt(QUOTE, text, at)?.[0];
    if (quote) {
      // In `the token "if"`, a quoted word is not a value. In SQL's `PASSWORD 'x'`, it is.
      const isAssigned = !space || isFlag || (name === 'PASSWORD' && quote === "'");
      return this.#readQuoted(name, kind, at + quote.length, quote, isAssigned) ?? end;
    }
    if (space && !isFlag) return this.#readInProse(name, kind, at) ?? end;
    if (/cookie$/i.test(name) && matchAt(COOKIE, text, at)) return this.#readCookies(at, /^set/i.test(name));
    const scheme = matchAt(SCHEME, text, at)?.[0];
    if (scheme && /auth/i.test(name)) return this.#readAfterScheme(name, at + scheme.length) ?? end;

    const inSettings = sign === '=' && /; ?$/.test(text.slice(Math.max(0, start - 2), start));
    const setting = inSettings ? matchAt(IN_CONNECTION_STRING, text, at)?.[0] : undefined;
    if (setting) return this.#holds(kind, setting.replace(/^\{|\}$/g, '')) ? this.#add(name, at, setting) : end;

    const bare = matchAt(BARE, text, at)?.[0] ?? '';
    const value = trimEnd(bare);
    // After a colon or a spaced equals sign, a word is prose or code unless it ends a line of settings or of a log.
    const isSetting = (): boolean =>
      (this.#isLog || (sign?.[0] === ':' && this.#startsLine(start) && !/^[A-Z]?[a-z]+(?:[A-Z][a-z]+)+$/.test(bare))) &&
      matchAt(LINE_END, text, at + value.length) !== null;
    const isValue = sign === '=' || isFlag || /\d|\w[!@#$%^&*]\w/.test(value) || looksGenerated(value) || isSetting();
    // A small number is a count, and so is any number of tests that pass.
    const isCount = (/^pass$/i.test(name) ? /^\d+\W*$/ : /^(?:[!(]?\d{1,3}|0x\w\w)\W*$/).test(value);
    const isOther = isCount || /^--?[a-z-]+$/.test(value) || JOINING_WORD.test(value) || isPlaceholder(bare);
    const isSecret = isValue && !isOther && !(CODE.test(value) && !looksGenerated(value)) && this.#holds(kind, value);
    return isSecret ? this.#add(name, at, value) : resumeAfter(bare, at);
  }

  /** `API key` and `access token` are one name each. */
  #fullName(name: string, start: number): string {
    if (!/^(?:key|token)$/i.test(name)) return name;
    const [, first] = FIRST_WORD.exec(this.#text.slice(Math.max(0, start - 10), start)) ?? [];
    return first ? `${first} ${name}` : name;
  }

  #holds(kind: NameKind | undefined, value: string): boolean {
    return isSecretUnder(kind, value) && (!NAMES_A_SECRET.test(value) || looksGenerated(value));
  }

  #startsLine(at: number): boolean {
    return /(?:^|\n|\\n)[ \t-]*$/.test(this.#text.slice(Math.max(0, at - 40), at));
  }

  #add(name: string, start: number, value: string): number {
    this.#found.push({ name, start, end: start + value.length });
    return start + value.length;
  }

  #readQuoted(name: string, kind: NameKind, at: number, quote: string, isAssigned: boolean): number | undefined {
    const end = closingQuote(this.#text, quote, at);
    if (end === undefined) return undefined;
    const quoted = this.#text.slice(at, end);
    const scheme = /auth/i.test(name) ? matchAt(SCHEME, quoted, 0)?.[0] : undefined;
    if (scheme !== undefined) return this.#readAfterScheme(name, at + scheme.length);
    if (!isAssigned) return this.#readInProse(name, kind, at, quoted);
    // A long sentence is not a password, and masking it would hide its changes from a lock file.
    if (/^(?:\S+\s+){6}\S/.test(quoted) && !SEED_PHRASE.test(quoted)) return undefined;
    // The quote closed a string, as in `"password=" + typed`. A private key is found by its shape.
    if (/^[\s,;)+]|\$\{|^-----BEGIN/.test(quoted)) return undefined;
    return this.#holds(kind, quoted) ? this.#add(name, at, quoted) : undefined;
  }

  #readAfterScheme(name: string, at: number): number | undefined {
    const value = trimEnd(matchAt(BARE, this.#text, at)?.[0] ?? '');
    return this.#holds('secret', value) ? this.#add(name, at, value) : undefined;
  }

  /** As in "the password is Tr0ub4dor": only a value that cannot be an ordinary word. */
  #readInProse(name: string, kind: NameKind, at: number, quoted?: string): number | undefined {
    const value = quoted ?? trimEnd(matchAt(BARE, this.#text, at)?.[0] ?? '');
    const looksSecret = /^[\w+/=!@#$%^&*?~-]+$/.test(value) && (looksGenerated(value) || looksLikePassword(value));
    const isSecret = looksSecret && (kind === 'secret' || value.length >= 20) && this.#holds(kind, value);
    return isSecret ? this.#add(name, at, value) : resumeAfter(value, at);
  }

  #readCookies(from: number, onlyFirst: boolean): number {
    let at = from;
    for (let cookie = matchAt(COOKIE, this.#text, at); cookie; cookie = matchAt(COOKIE, this.#text, at)) {
      const [whole, name = '', value = ''] = cookie;
      if (value.length >= 8 && !isPlaceholder(value) && isSecretUnder('ambiguous', value))
        this.#add('cookie', at + name.length, value);
      at += whole.length;
      if (onlyFirst) break;
    }
    return at;
  }
}

/** `isLog` says that the text is a program's own output, in which `login password: sesame` is not prose. */
export function findPairs(text: string, found: Found[], names: Names, isLog: boolean): void {
  let reader: PairReader | undefined;
  for (let hint = matchAt(names.hints, text, 0); hint; ) {
    const { name, start, end } = nameAround(text, hint.index);
    reader ??= new PairReader(text, found, isLog);
    hint = matchAt(names.hints, text, Math.max(hint.index + 1, reader.read(name, start, end, names)));
  }
}
