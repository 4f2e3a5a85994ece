/** Drops the matching warnings while a built-in module loads. Node has only a command-line flag for that. */
export function withoutProcessWarning<T>(unwanted: RegExp, load: () => T): T {
  const { emitWarning } = process;
  process.emitWarning = (...args: unknown[]) =>
    unwanted.test(String(args[0])) || Reflect.apply(emitWarning, process, args);
  try {
    return load();
  } finally {
    process.emitWarning = emitWarning;
  }
}
