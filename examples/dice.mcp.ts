// A plain definition, for when you would rather write the JSON Schema yourself.
export const tools = [
  {
    name: 'roll',
    description: 'Roll a die.',
    inputSchema: { type: 'object', properties: { sides: { type: 'integer', minimum: 2, default: 6 } } },
    outputSchema: { type: 'object', properties: { rolled: { type: 'integer' } }, required: ['rolled'] },
    run: ({ sides }: { sides: number }) => ({ rolled: 1 + Math.floor(Math.random() * sides) }),
  },
];
