let loaded: typeof import('node:crypto') | undefined;

/** `node:crypto` at first use, for files that most starts import. Loading it costs 2 ms and 1 MB. */
export function crypto(): typeof import('node:crypto') {
  loaded ??= process.getBuiltinModule('node:crypto');
  return loaded;
}
