/**
 * After the token libraries load, V8 wrongly decides that some objects of every request are long-lived, and allocates
 * them in the old generation. Without this flag the benchmark's `http-token` row misses its target.
 * It applies to the whole process, so `serve` uses it, and `createHandler` does not.
 */
export const disablePretenuring = (): void =>
  process.getBuiltinModule('node:v8').setFlagsFromString('--no-allocation-site-pretenuring');
