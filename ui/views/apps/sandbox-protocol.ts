// What the page and the sandbox proxy tell each other.

/** The specification reserves these methods. They are never passed to or from the App. */
export const SANDBOX_PREFIX = 'ui/notifications/sandbox-';
export const PROXY_READY = `${SANDBOX_PREFIX}proxy-ready`;
export const RESOURCE_READY = `${SANDBOX_PREFIX}resource-ready`;
/** Our own: what the proxy saw the App do. */
export const OBSERVED = `${SANDBOX_PREFIX}observed`;

export const SANDBOX_FLAGS = 'allow-scripts allow-same-origin';

export interface Observation {
  kind: 'loaded' | 'blocked' | 'eval' | 'unloadable' | 'error' | 'form' | 'console' | 'empty' | 'drawn';
  /** A URL, a message or a sample of code. */
  text: string;
  /** A directive, a line of the page, a log level, or why a file did not load. */
  detail: string;
}

/** The `allow` attribute of a frame. */
export const allowOf = (permissions: string[]): string =>
  permissions.map((name) => name.replace('clipboardWrite', 'clipboard-write')).join('; ');
