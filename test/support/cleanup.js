const cleanups = [];

/** Runs when the test file ends, latest first. */
export const cleanUp = (action) => cleanups.push(action);

export async function runCleanups() {
  for (const action of cleanups.splice(0).reverse()) await action();
}
