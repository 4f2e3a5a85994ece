/** Drops the matching warnings while a package loads. It is for a package that prints one and has no option to stop it. */
export async function withoutWarning<T>(unwanted: RegExp, load: () => Promise<T>): Promise<T> {
  const { warn } = console;
  console.warn = (...args) => unwanted.test(String(args[0])) || warn(...args);
  try {
    return await load();
  } finally {
    console.warn = warn;
  }
}
