import fc from 'fast-check';
import { expect, test } from 'vitest';
import { interpret } from '../../src/schema/interpreter.ts';

const form = {
  type: 'object',
  properties: {
    'first name': { type: 'string', minLength: 2 },
    mail: { type: 'string', format: 'email' },
    size: { type: 'integer', minimum: 1 },
    colours: { type: 'array', items: { enum: ['red', 'blue'] }, maxItems: 2 },
  },
  required: ['size'],
};

test('a valid answer passes, and one invalid field is named', () => {
  const validate = interpret(form);
  const valid = fc.record(
    {
      'first name': fc.string({ minLength: 2 }),
      mail: fc.constant('ann@example.com'),
      size: fc.integer({ min: 1 }),
      colours: fc.subarray(['red', 'blue']),
    },
    { requiredKeys: ['size'] },
  );
  const invalid = fc.constantFrom(['first name', 'a'], ['mail', 'ann'], ['size', 1.5], ['size', 0], ['colours', 'red']);
  fc.assert(
    fc.property(valid, invalid, (answer, [name, value]) => {
      expect(validate(answer)).toBeUndefined();
      expect(validate({ ...answer, [name]: value }).path).toBe(`/${name}`);
    }),
  );
  expect(validate({}).problem).toContain('"size"');
});

test('an unknown dialect is refused', () => {
  expect(() => interpret({ $schema: 'https://example.com/other' })).toThrow('declares the dialect');
});
