// Parsers for network settings, shared by command-line flags and library options.
import { isSecureUrl, parseWebUrl } from './network.ts';

export interface SettingParser<T> {
  /** Undefined for invalid text. */
  read(text: string): T | undefined;
  hint: string;
}

export const WEB_URL: SettingParser<URL> = {
  read: parseWebUrl,
  hint: 'Write a full URL, such as https://mcp.example.com/mcp.',
};

/** Kept as it was typed: an issuer is compared byte for byte. */
export const ISSUER: SettingParser<string> = {
  read(text) {
    const url = parseWebUrl(text);
    return url && isSecureUrl(url) && !/[?#\s]/.test(text) ? text : undefined;
  },
  hint: 'Write an https:// URL with no query. Only an issuer on loopback may use http://.',
};

export const ORIGIN: SettingParser<string> = {
  read(text) {
    // Browser extensions and desktop shells have schemes of their own.
    const written = /^[a-z][a-z\d+.-]*:\/\/[^/*\s]+(?=\/?$)/i.exec(text)?.[0];
    return written && (parseWebUrl(written)?.origin ?? written);
  },
  hint: 'Write an exact origin, such as https://app.example.com.',
};

export const WEBHOOK_ORIGIN: SettingParser<string> = {
  read(text) {
    const url = ORIGIN.read(text) ? parseWebUrl(text) : undefined;
    return url && isSecureUrl(url) ? url.origin : undefined;
  },
  hint: 'Write an origin, such as https://hooks.internal. Only loopback may use http://, as in http://127.0.0.1.',
};

export const HOSTNAME: SettingParser<string> = {
  read: (text) => (/[/*]/.test(text) ? undefined : parseWebUrl(`http://${text}`)?.hostname),
  hint: 'Write an exact host name, such as mcp.example.com.',
};
