// A host may never read a server's stderr. That must cost lines, and neither answers nor memory.
import { limits } from '../common/limits.ts';

/** A child that inherits a pipe makes it blocking for its parent too, which would stop at the first write too many. */
export function unblockStderr(): void {
  // There, Node itself wants writes to block.
  if (process.platform === 'win32' || process.stderr.isTTY) return;
  (process.stderr as { _handle?: { setBlocking?(blocks: boolean): void } })._handle?.setBlocking?.(false);
}

export const isStderrStalled = (): boolean => process.stderr.writableLength >= limits.unreadBytes;

export function dropWritesToStalledStderr(): void {
  const { stderr } = process;
  const { write } = stderr;
  stderr.write = (...args: unknown[]) => {
    if (!isStderrStalled()) return Reflect.apply(write, stderr, args);
    const done = args.at(-1);
    if (typeof done === 'function') process.nextTick(done);
    return false;
  };
}
