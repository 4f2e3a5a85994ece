// Secrets that are recognised by their format: vendors' tokens, private keys, and passwords in URLs.
import { type Found, matchAt, startsWord } from './spans.ts';
import { isPlaceholder, isSecretUnder, isSlug, looksGenerated, SAYS_SECRET } from './values.ts';

/** The prefixes of vendors' tokens. One followed by ordinary words, as in `sk-learn-compatible`, is not a token. */
const VENDOR_PREFIXES = [
  /sk-|gsk_|xai-|pplx-|hf_|r8_|tvly-/, // model providers
  /gh[pousr]_|github_pat_|gl(?:pat|dt|rt|ptt|cbt|oas|soat|agent)-|ATATT|ATBB/, // code hosts
  /npm_|pypi-|rubygems_|dckr_pat_|AKCp/, // registries
  /[sr]k_(?:live|test|prod)_|whsec_|shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-/, // payments and shops
  /xox[abeoprs][-.]|xapp-|SG\.|xkeysib-|key-(?=[\da-f]{32}\b)/, // chat and mail
  /AIza|1\/\/0(?=[\w-]{40})|ya29\.|GOCSPX-|do[opr]_v1_|dapi(?=[\da-f]{32})|HRKU-|fo1_|pscale_(?:tkn|pw|oauth)_|sbp_|sb_secret_/, // clouds
  /hv[sb]\.|dp\.(?:pt|st|sa|ct)\.|ops_(?=eyJ)|AGE-SECRET-KEY-|sha256~/, // secret stores
  /lin_api_|ntn_|PMAK-|pul-|glsa_|glc_|sntry[su]_|dt0c01\.|figd_|pat(?=[A-Za-z\d]{14}\.[\da-f]{64})/, // other services
]
  .map(({ source }) => source)
  .join('|');

const STARTS = new RegExp(
  [
    `(?<vendor>${VENDOR_PREFIXES})`,
    /(?<whole>eyJ|A[KS]IA(?=[A-Z\d]{16})|(?<=\d{8}):AA)/.source,
    /(?<scheme>(?:[Bb]earer|BEARER|Basic)(?: |%20))/.source,
    /(?<privateKey>PRIVATE KEY(?: BLOCK)?-----)/.source,
    /(?<webhook>hooks\.slack\.com\/(?:services|workflows|triggers)\/|discord(?:app)?\.com\/api\/webhooks\/)/.source,
    /(?<login>:\/\/|:\\\/\\\/|@(?=tcp\(|unix\()|:thin:| -u | --user[ =]| -p(?=\S)|IDENTIFIED BY ')/.source,
  ].join('|'),
  'g',
);

const VENDOR_BODY = /[\w-]+(?:\.[\w-]{16,}){0,4}/y;
const JWT = /eyJ[\w-]*(?:\.[\w-]*(?:\.[\w-]*(?:\.[\w-]+\.[\w-]+)?)?)?/y;
const AWS_KEY_ID = /[A-Z\d]{20}(?![A-Za-z\d])/y;
const BOT_TOKEN = /:AA[\w-]{32,34}(?![\w-])/y;
const CREDENTIAL = /[\w.~+/|-]*[\w~+/-]=*/y;
const WEBHOOK_PATH = /[\w/-]+/y;
/** An encrypted key has headers first. In JSON its line breaks are escaped, and in a `.env` they may be spaces. */
const KEY_HEADERS = /(?:(?:\s|\\{1,4}[nr]){1,80}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,200}){0,4}/y;
const KEY_LINE = /((?:[\s'"+,]|\\{1,4}[nr]){0,80})((?:[A-Za-z\d+/=]|\\\/){1,4096})/y;
const URL_LOGIN = /([^\s:/"'<>]{0,128}):([^\s/"<>]{1,256}|[^\s@"<>]{1,128})@(?=[\w[/])/y;
const URL_USER = /[\w-]{16,256}(?=@)/y;
const ORACLE_LOGIN = /(\w{1,128})\/([^\s@"]{1,256})@/y;
const CURL_LOGIN = /(["']?[\w.@-]{1,128}):([^\s"'\\]{1,256})/y;
const MYSQL_PASSWORD = /(['"]?)((?<=')[^'\n]{1,128}(?=')|[^\s'"\\]{1,128})/y;
const SHORTEST_BODY = 16;

/** Documentation writes `user:password@host`. */
const EXAMPLE_PASSWORD = /^(?:pass|passwd|password|pwd|pw|secret|token|\$\w+)$/i;

function isBasicLogin(encoded: string): boolean {
  const decoded = Buffer.from(encoded.slice(0, 1_024), 'base64').toString();
  return encoded.length >= 8 && /^[^\p{C}\ufffd:]*:[^\p{C}\ufffd]*$/u.test(decoded);
}

function isBearerToken(token: string): boolean {
  if (token.length < (/\d/.test(token) ? 8 : 12) || !isSecretUnder('variable', token)) return false;
  if (looksGenerated(token) || /[\d_]/.test(token)) return true;
  // `my-secret-token` is one, and `token-based` and `Authentication` are prose.
  return token.includes('-') && SAYS_SECRET.test(token) && !/^tokens?-[a-z]+$/i.test(token);
}

/** Each reader returns the index at which to continue, so that no text is read twice. */
type Reader = (text: string, start: number, end: number, found: Found[]) => number;

const readVendorToken: Reader = (text, start, end, found) => {
  if (!startsWord(text, start)) return start + 1;
  const body = matchAt(VENDOR_BODY, text, end)?.[0] ?? '';
  const isExample = /^[\w-]{0,12}(?:x{12,}|X{12,})$|EXAMPLE$/.test(body) || isSlug(body);
  const isToken = body.length >= SHORTEST_BODY && !isExample;
  if (isToken) found.push({ name: 'token', start, end: end + body.length });
  return end + body.length;
};

const readWholeToken: Reader = (text, start, end, found) => {
  const pattern = text[start] === 'e' ? JWT : text[start] === 'A' ? AWS_KEY_ID : BOT_TOKEN;
  if (pattern !== BOT_TOKEN && !startsWord(text, start)) return end;
  const token = matchAt(pattern, text, start)?.[0];
  if (token === undefined) return end;
  const isToken = pattern === JWT ? /^[\w-]{11,}\.[\w-]{8,}\./.test(token) : !token.endsWith('EXAMPLE');
  if (isToken)
    found.push({ name: 'token', start: pattern === BOT_TOKEN ? start + 1 : start, end: start + token.length });
  return start + token.length;
};

const readScheme: Reader = (text, start, end, found) => {
  const token = matchAt(CREDENTIAL, text, end)?.[0] ?? '';
  const isToken = startsWord(text, start) && (text.startsWith('Basic', start) ? isBasicLogin : isBearerToken)(token);
  if (!isToken) return end;
  found.push({ name: 'token', start: end, end: end + token.length });
  return end + token.length;
};

/** The lines between the markers. A key that was cut short has no second marker. */
const readPrivateKey: Reader = (text, start, end, found) => {
  if (!/-----BEGIN [A-Z\d ]*$/.test(text.slice(Math.max(0, start - 40), start))) return end;
  let first: number | undefined;
  let at = end + (matchAt(KEY_HEADERS, text, end)?.[0].length ?? 0);
  let shortLines = 0;
  let keyEnd = at;
  for (let line = matchAt(KEY_LINE, text, at); line; line = matchAt(KEY_LINE, text, at)) {
    const [whole, gap = '', characters = ''] = line;
    first ??= at + gap.length;
    at += whole.length;
    // Only the last line and a checksum are short. More short ones are prose.
    if (characters.length >= SHORTEST_BODY) [keyEnd, shortLines] = [at, 0];
    else if (++shortLines > 2) break;
    else if (keyEnd > first && /^[^A-Za-z\d]*(?:[nr][^A-Za-z\d]*){0,2}-----END/.test(text.slice(at, at + 40)))
      keyEnd = at;
  }
  if (first !== undefined && keyEnd > first) found.push({ name: 'private key', start: first, end: keyEnd });
  return keyEnd;
};

const readWebhook: Reader = (text, _start, end, found) => {
  const path = matchAt(WEBHOOK_PATH, text, end)?.[0] ?? '';
  const last = path.slice(path.lastIndexOf('/') + 1);
  if (last.length >= SHORTEST_BODY && !isPlaceholder(last))
    found.push({ name: 'webhook', start: end, end: end + path.length });
  return end + path.length;
};

const readLogin: Reader = (text, start, end, found) => {
  const add = (password: string, at: number): void => {
    if (!isPlaceholder(password) && !EXAMPLE_PASSWORD.test(password))
      found.push({ name: 'password', start: at, end: at + password.length });
  };
  const marker = text.slice(start, end);
  if (marker === '@') {
    // Go's MySQL driver has no scheme: user:password@tcp(host)/database.
    const [, password] = /\w:([^\s:]+)$/.exec(text.slice(Math.max(0, start - 128), start)) ?? [];
    if (password) add(password, start - password.length);
    return end;
  }
  if (marker === ' -p' || marker.startsWith('IDENTIFIED')) {
    const isMysql =
      marker !== ' -p' || /\b(?:mysql|mariadb)[^\n|;&]*$/.test(text.slice(Math.max(0, start - 200), start));
    const [, quote = '', password] = (isMysql && matchAt(MYSQL_PASSWORD, text, end)) || [];
    if (password) add(password, end + quote.length);
    return end;
  }
  const isCurl = marker[0] === ' ';
  if (isCurl && !text.slice(Math.max(0, start - 300), start).includes('curl')) return end;
  const pattern = isCurl ? CURL_LOGIN : marker === ':thin:' ? ORACLE_LOGIN : URL_LOGIN;
  const [, user = '', password] = matchAt(pattern, text, end) ?? [];
  // In http://host:8080/a@b, what follows the colon is a port.
  if (password && !/^\d{1,5}[/?#,;)]/.test(password)) add(password, end + user.length + 1);
  const token = pattern === URL_LOGIN && (password ? user : matchAt(URL_USER, text, end)?.[0]);
  if (token && token.length >= 24 && looksGenerated(token))
    found.push({ name: 'token', start: end, end: end + token.length });
  return end;
};

const READERS: Record<string, Reader> = {
  vendor: readVendorToken,
  whole: readWholeToken,
  scheme: readScheme,
  privateKey: readPrivateKey,
  webhook: readWebhook,
  login: readLogin,
};

export function findShapes(text: string, found: Found[]): void {
  for (let match = matchAt(STARTS, text, 0); match; ) {
    const { groups = {}, index, 0: start } = match;
    const read = READERS[Object.keys(groups).find((name) => groups[name] !== undefined) as string] as Reader;
    match = matchAt(STARTS, text, read(text, index, index + start.length, found));
  }
}
