// Sends an App's requests to its server, a few at a time.

/** A browser has six connections to mcprig. The page needs the others, as to cancel a call or to answer a question. */
const AT_ONCE = 3;

let running = 0;
const waiting: (() => void)[] = [];

export async function inTurn<T>(request: () => Promise<T>): Promise<T> {
  if (running < AT_ONCE) running++;
  else await new Promise<void>((resolve) => waiting.push(resolve));
  try {
    return await request();
  } finally {
    const next = waiting.shift();
    if (next) next();
    else running--;
  }
}
