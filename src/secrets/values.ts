// What a value looks like, and whether it is a secret under a given name.
import type { NameKind } from './names.ts';

/** A shorter value is masked only where it was found: elsewhere it would match ordinary words and numbers. */
export const SHORTEST_ECHO = 4;

/** Default passwords, which are public and are common words too. */
const DEFAULT_PASSWORD =
  /^(?:postgres|mysql|redis|mongo|root|admin|user|guest|test|demo|example|default|local|pass|password|secret)$/i;

/** Whether a secret is also masked wherever it is repeated. */
export const isEchoMasked = (value: string): boolean => value.length >= SHORTEST_ECHO && !DEFAULT_PASSWORD.test(value);

const UUID = /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/i;
const LONGEST_WORD = 20;
/** Only the start of a longer value is examined. */
const EXAMINED_CHARACTERS = 512;

/** Splits into words and numbers, also where the case changes. */
const piecesOf = (text: string): string[] => text.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g) ?? [];

/** A run of letters and digits that is not made of words, as `getUserById` and `base64` are. */
function isRandomRun(run: string): boolean {
  const pieces = piecesOf(run);
  if (pieces.some((piece) => piece.length > LONGEST_WORD || /[^aeiouy\d]{7}/i.test(piece))) return true;
  if (pieces.filter((piece) => /\d/.test(piece)).length >= 2) return true;
  if (run.length < 16) return pieces.length >= 4 && run.length < 2.7 * pieces.length;
  // Words have about two vowels in five letters, and random letters have half as many.
  const vowels = run.replace(/[^aeiouy]/gi, '').length;
  return /\D/.test(run) && (run.length < 3.3 * pieces.length || vowels < 0.27 * run.length);
}

/** Whether some part of it seems to come from a random generator. */
export function looksGenerated(value: string): boolean {
  const start = value.slice(0, EXAMINED_CHARACTERS);
  if (UUID.test(start) || (start.match(/[A-Za-z\d]{8,}/g) ?? []).some(isRandomRun)) return true;
  // In base64, symbols may cut the runs short.
  const isMixed = /^[\w+/=-]{16,}$/.test(start) && /[a-z][A-Z]/.test(start);
  return isMixed && start.length < 3 * piecesOf(start).length;
}

/** Words with `-`, `_` or `.` between them, as in `learn-compatible-v2`. */
export const isSlug = (value: string): boolean =>
  /[_.-]/.test(value) &&
  value
    .split(/[_.-]/)
    .every((part) => /^(?:[a-z]{1,16}\d{0,2}|[A-Z]{1,12}|(?:[A-Z][a-z]{2,14}){1,3}|\d{0,4})$/.test(part));

/** As in `Summer2024!`. */
export const looksLikePassword = (value: string): boolean =>
  /^\S{8,64}$/.test(value) && /[a-z]/i.test(value) && /\d/.test(value) && /[!#$%&*?^]|@[^.]*$/.test(value);

const PLACEHOLDER =
  /^(?:<[\w .:/|-]*>|\[[\w .:-]*\]|\{\{?[\w .:-]*\}\}?|\([a-z ]*\)|\$\{[^}]*\}?\}?|\$[A-Z_][A-Z_\d]*|%(?:[A-Z_]+%|s)|[\w-]{0,12}(?:\*{3,}|\u2022{3,}|\.{3}|\u2026)[\w-]{0,4}|(?:[A-Za-z]+[_-]){0,3}(?:[xX]{3,}[_-]?)+|(?:your|YOUR|Your)[\w -]*|[\w-]+[_-](?:here|HERE)|(?:[A-Z]+_)+(?:KEY|TOKEN|SECRET|PASSWORD)|\$\d|:[a-z_]+|REDACTED|redacted|Password|PASS)$/;
const STATUS =
  /^(?:true|false|null|nil|none|undefined|yes|no|on|off|ok|n\/a|-|required|optional|missing|invalid|valid|incorrect|expired|empty|unset|set|hidden|enabled|disabled|read|write|fail|changed|unchanged|updated|passed|failed|accepted|rejected|string|str|number|boolean|bool|object|any|unknown)$/i;
const MESSAGE =
  /\b(?:must|should|required|invalid|incorrect|missing|expired|cannot|can't|too (?:short|long|weak|common)|at least|not (?:set|match|valid|found|be|provided|configured))\b|^(?:the|your|an?|enter|forgot|reset|change)\b.*\b(?:password|passphrase|key|token|secret)\b/i;

/** Whether the value is a placeholder or a status, and not a secret: `<token>`, `********`, `required`. */
export function isPlaceholder(value: string): boolean {
  if (value.trim() === '' || value.includes('{{secret:')) return true;
  if (value.length > 200) return false;
  if (STATUS.test(value)) return true;
  const isExplained = PLACEHOLDER.test(value) || (value.includes(' ') && MESSAGE.test(value));
  return isExplained && !looksGenerated(value.replace(/x{3,}/gi, ' '));
}

/** A base64 key may begin with a slash too, so the first folder must be a name. */
export function isPath(value: string): boolean {
  const [, first] = /^(?:~|\.{1,2}|[A-Za-z]:)?[\\/]([\w .@-]*)(?:[\\/][^\n+=]*)?$/.exec(value) ?? [];
  return (
    first !== undefined &&
    (value[0] !== '/' || /^(?:[a-z._-]{3,}\d?|[A-Z][a-z]{3,})$/.test(first) || !looksGenerated(value))
  );
}

export const isUrl = (value: string): boolean => /^[a-z][a-z\d+.:-]{0,40}:\/\/\S*$/i.test(value);

/** A currency's symbol such as `USDC`, `stETH` or `USDC.e`, or the public address of its contract. */
const SYMBOL = /^(?:[a-z\d]{0,3}[A-Z]{2,6}\d?(?:\.[a-z]{1,2})?|0x[\da-fA-F]{40})$/;
/** Also a reference such as `A-104`. */
const NUMBER_OR_DATE =
  /^(?:[-+]?\d{1,6}|\d{1,3}(?:,\d{3})+|\d{1,3}(?:st|nd|rd|th)|[A-Z]{1,4}-[\d-]{1,12}|[-+]?\d+\.\d{1,8}|\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?)$/;
const VERSION_RANGE = /^(?:[~^]|[<>]=? ?)?\d{1,3}\.(?:\d{1,3}|x)\.(?:\d{1,3}|x)(?:-[a-z]+\.?\d*)?$/;
/** A share such as `17.5%` or `12/40`, a keyboard shortcut, or the name of a secret in a cloud's secret store. */
const RATIO_OR_RESOURCE =
  /^(?:\d{1,3}(?:\.\d+)?%|\d{1,4}\/\d{1,4}|(?:Alt|Ctrl|Cmd|Shift)\+\w|projects\/[\w-]+\/secrets\/[\w/-]+|arn:aws:[\w:/-]+)$/;
export const SAYS_SECRET = /secret|token|passw|key\b/i;
export const SEED_PHRASE = /^(?:[a-z]{3,8} ){11,23}[a-z]{3,8}$/;

/** A word, a short name such as `usd-coin`, or a phrase. */
function isOrdinaryText(value: string): boolean {
  if (looksGenerated(value) || SEED_PHRASE.test(value) || /\w=\S|^(?:Bearer|Basic|Token) \S{6,}$/.test(value))
    return false;
  if (/\S\s+\S/.test(value) || /^[a-z]+(?:\.[a-zA-Z]+)+$/.test(value)) return true;
  return !/\d|\w[:!@#$%]/.test(value) && value.length < 16 && (!SAYS_SECRET.test(value) || /^tokens?$/i.test(value));
}

/** Whether `value` is a secret, given what its name says. */
export function isSecretUnder(kind: NameKind | undefined, value: string): boolean {
  if (kind === undefined || kind === 'descriptive' || isPlaceholder(value)) return false;
  // A hash or an id is in one case, and the key of a file has a folder or an extension.
  if (kind === 'weak')
    return (
      /^[A-Za-z\d+/_-]{20,}=*$/.test(value) &&
      /[a-z][A-Z]/.test(value) &&
      !/^[a-z-]+\//.test(value) &&
      looksGenerated(value)
    );
  if (value.length > EXAMINED_CHARACTERS) return kind !== 'ambiguous' || !/^(?:\p{L}+[,.]? ){5}/u.test(value);
  // It says where the secret is kept, or `pwd` is a working directory.
  if (isPath(value)) return false;
  // A package named `cookie` or `jwt` is a dependency.
  if (VERSION_RANGE.test(value) || RATIO_OR_RESOURCE.test(value)) return false;
  if (kind === 'secret') return true;
  if (SYMBOL.test(value)) return false;
  if (isUrl(value)) return /^[^/]*\/\/[^/]*@/.test(value) || looksGenerated(value.replace(/^[^/]*\/\/[^/]*/, ''));
  return kind === 'variable' || !(NUMBER_OR_DATE.test(value) || isOrdinaryText(value));
}
