/**
 * Node has `gc` only under a flag for the whole process. The flag is set just long enough to take the function from a
 * new context, since V8 refuses its code caches while the flags differ.
 */
function exposedGc(): (() => void) | undefined {
  const { setFlagsFromString } = process.getBuiltinModule('node:v8');
  setFlagsFromString('--expose-gc');
  const gc = process.getBuiltinModule('node:vm').runInNewContext('globalThis.gc');
  setFlagsFromString('--no-expose-gc');
  return gc;
}

let gc: (() => void) | undefined;

export function collectGarbage(): void {
  // Another thread may have turned the flag off again meanwhile.
  while (!gc) gc = exposedGc();
  // Buffers are freed in the background, and the second collection waits for that.
  gc();
  gc();
}
