// When two spellings are the same URI: by section 6.2 of RFC 3986, and by `new URL()`, which clients pass URIs through.

export const percentEncode = (text: string): string =>
  Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '%$&');

/** Besides the unreserved characters, those that `encodeURIComponent` and RFC 6570 disagree on, and that part nothing. */
const NEVER_ENCODED = /[\w.~!'()*-]/;
const ESCAPE_OR_INVALID = /%([\da-f]{2})|[^\w.~:/?#[\]@!$&'()*+,;=%-]+/gi;
const HOST = /^([^:/?#]+:\/\/(?:[^/?#]*@)?)([^/?#]*)/;

/** Writes each character in one way. */
export const normaliseText = (text: string): string =>
  text.replace(ESCAPE_OR_INVALID, (found, hex?: string) => {
    if (!hex) return percentEncode(found);
    const character = String.fromCharCode(Number.parseInt(hex, 16));
    return NEVER_ENCODED.test(character) ? character : found.toUpperCase();
  });

/** Keeps the case of the host in a scheme that URLs do not know, as in `notes://ReadMe`, where it is often an id. */
export const normaliseAllButHost = (uri: string): string =>
  normaliseText(URL.parse(uri)?.href ?? uri).replace(/^[^:/?#]*:/, (scheme) => scheme.toLowerCase());

/** The same text for every spelling of a URI. */
export const normaliseUri = (uri: string): string =>
  normaliseAllButHost(uri).replace(HOST, (_, start: string, host: string) => start + normaliseText(host.toLowerCase()));

/** For comparing the URIs of files, in which servers differ on what they encode. A malformed one stays as it is. */
export function decodeUri(uri: string): string {
  try {
    return decodeURIComponent(uri);
  } catch {
    return uri;
  }
}
