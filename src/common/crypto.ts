let loaded: typeof import('node:crypto') | undefined;

/** `node:crypto` at first use, for files that most starts import. Loading it costs 2 ms and 1 MB. */
export function crypto(): typeof import('node:crypto') {
  loaded ??= process.getBuiltinModule('node:crypto');
  return loaded;
}

/** Compares digests, so that the time it takes reveals neither the secret nor its length. */
export function isSameSecret(given: string, secret: string): boolean {
  const { hash, timingSafeEqual } = crypto();
  return timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', secret, 'buffer'));
}
