// A host may never read a server's stderr. The server then drops log lines, instead of blocking or buffering without limit.
import { limits } from '../common/limits.ts';

/** A child that inherits a pipe makes it blocking for its parent too, which would then hang once the pipe is full. */
export function unblockStderr(): void {
  // On Windows and on a terminal, Node makes writes blocking on purpose.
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
