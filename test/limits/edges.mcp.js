export const tools = [
  { name: 'take', inputSchema: { type: 'object' }, run: () => 'taken' },
  { name: 'give', inputSchema: { type: 'object' }, run: ({ length }) => 'x'.repeat(length) },
  {
    name: 'keep',
    inputSchema: { type: 'object' },
    run: ({ key = 'a', length = 1 }, { memory }) => memory.set(key, 'x'.repeat(length)),
  },
  {
    name: 'ask',
    inputSchema: { type: 'object' },
    annotations: { readOnlyHint: true },
    run: ({ count = 1 }, { elicit }) =>
      Promise.all(Array.from({ length: count }, () => elicit({ ask: 'text', message: 'Say?', key: 'a' }))).then(
        () => 'told',
      ),
  },
  { name: 'hold', run: (_args, { confirm }) => confirm('Go on?') },
  { name: 'job', task: 'required', run: () => new Promise(() => {}) },
];

export const resources = [{ name: 'page', uri: 'page://{id}', run: () => 'page' }];
