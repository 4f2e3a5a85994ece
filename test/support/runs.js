/** CI makes all the runs of a property test, and `npm test` a quarter. `FUZZ_RUNS=20000 npx vitest run test/fuzz` makes more. */
export const runs = (all) => ({
  numRuns: Number(process.env.FUZZ_RUNS ?? (process.env.CI === 'true' ? all : Math.ceil(all / 4))),
});
