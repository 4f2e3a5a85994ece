// Ajv is the oracle. FUZZ_RUNS=20000 runs these for longer.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { valueChanges } from '../../src/schema/compare/compare.ts';
import { runs } from '../fuzz/inputs.js';
import { editedPairs, equivalentPairs, VALUES, verdictsOf } from './schemas.js';
import { drift } from './support.js';

const settings = runs(150);

const isBreaking = (change) => change.class === 'breaking';
const onlyIn = (these, those) => VALUES.filter((_, at) => these[at] && !those[at]);

/** The one exception: a value with a property that the drift reports as added. */
function unexcused(values, changes) {
  const added = changes.flatMap(({ what }) => /\/properties\/(\w+) was added/.exec(what)?.[1] ?? []);
  return values.filter((value) => !added.some((name) => JSON.stringify(value).includes(`"${name}":`)));
}

test('an input that refuses a value that fitted is breaking, and so is an output that allows a new one', () => {
  fc.assert(
    fc.property(editedPairs, (pair) => {
      const verdicts = pair.map(verdictsOf);
      for (const [from, to] of [
        [0, 1],
        [1, 0],
      ]) {
        const [was, now, lost] = [pair[from], pair[to], onlyIn(verdicts[from], verdicts[to])];
        if (lost.length === 0) continue;
        for (const changes of [drift('inputSchema', was, now), drift('outputSchema', now, was)])
          if (!changes.some(isBreaking)) expect(unexcused(lost, changes).slice(0, 1)).toEqual([]);
        const effects = valueChanges(was, now, true).map(({ effect }) => effect);
        expect(effects.join(), JSON.stringify(lost[0])).toMatch(/narrower|both/);
      }
    }),
    settings,
  );
});

test('inlining, extracting, wrapping, splitting and reordering are never breaking', () => {
  fc.assert(
    fc.property(equivalentPairs, ([a, b]) => {
      for (const field of ['inputSchema', 'outputSchema'])
        for (const changes of [drift(field, a, b), drift(field, b, a)])
          expect(changes.filter(({ what }) => !what.endsWith('written differently'))).toEqual([]);
    }),
    settings,
  );
});
