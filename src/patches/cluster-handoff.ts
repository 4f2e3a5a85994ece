import type { Worker } from 'node:cluster';

/**
 * node:cluster keeps a new connection open until the worker that it was sent to takes it. If that worker is blocked and
 * then dies, the client would wait for ever. A worker is sent one at a time, and closing one that was taken does nothing.
 */
export function closeUntakenConnection({ process: child }: Worker): void {
  const { send } = child;
  let last: { close(): void } | undefined;
  child.send = (...args: unknown[]) => {
    last = (args[1] as typeof last) ?? last;
    return Reflect.apply(send, child, args);
  };
  child.once('exit', () => last?.close());
}
