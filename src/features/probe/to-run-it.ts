/** A sentence to append, for a command that takes its secrets from these variables. */
export const toRunIt = (variables: readonly string[]): string =>
  variables.length > 0 ? ` To run it, set ${variables.join(', ')}.` : '';
