import { expect, test } from 'vitest';
import { missingCapability, paramsIn, readAnswer } from '../../src/protocol/input-requests.ts';

const form = (properties, required) => ({
  method: 'elicitation/create',
  params: { message: 'Well?', requestedSchema: { type: 'object', properties, required } },
});
const link = { method: 'elicitation/create', params: { mode: 'url', message: 'Go', url: 'https://example.com' } };
const sample = (more) => ({ method: 'sampling/createMessage', params: { messages: [], maxTokens: 1, ...more } });
const several = form({ a: { type: 'array', items: { type: 'string', enum: ['x'] } } });

test.each([
  [form({}), '2026-07-28', { elicitation: {} }, undefined],
  [form({}), '2026-07-28', { elicitation: { url: {} } }, { elicitation: { form: {} } }],
  [form({}), '2025-03-26', { elicitation: {} }, { elicitation: { form: {} } }],
  [link, '2026-07-28', { elicitation: {} }, { elicitation: { url: {} } }],
  [link, '2025-11-25', { elicitation: { url: {} } }, undefined],
  [link, '2025-06-18', { elicitation: { url: {} } }, { elicitation: { url: {} } }],
  [several, '2025-11-25', { elicitation: {} }, undefined],
  [several, '2025-06-18', { elicitation: {} }, { elicitation: { form: {} } }],
  [sample({ tools: [] }), '2026-07-28', { sampling: {} }, { sampling: { tools: {} } }],
  [sample({ includeContext: 'thisServer' }), '2025-06-18', { sampling: {} }, undefined],
  [{ method: 'roots/list' }, '2026-07-28', {}, { roots: {} }],
])('question %# needs what the client lacks', (question, revision, capabilities, missing) => {
  expect(missingCapability(question, { revision, capabilities })).toEqual(missing);
});

test('a titled choice keeps its options for a client that has no oneOf', () => {
  const size = { type: 'string', oneOf: [{ const: 's', title: 'Small' }], default: 's' };
  const written = (revision) => paramsIn(revision, form({ size }), 'q').requestedSchema.properties.size;
  expect(written('2025-06-18')).toEqual({ type: 'string', enum: ['s'], enumNames: ['Small'] });
  expect(written('2025-11-25')).toEqual(size);
});

test('only 2025-11-25 gives a URL question an id', () => {
  expect(['2025-11-25', '2026-07-28'].map((each) => paramsIn(each, link, 'q').elicitationId)).toEqual(['q', undefined]);
});

test.each([
  [
    { action: 'accept', content: { n: 95.5, extra: 1 } },
    { answer: { action: 'accept', content: { n: 95.5, on: true } } },
  ],
  [{ action: 'decline', content: null }, { answer: { action: 'decline' } }],
  [{ action: 'accept', content: { n: 'one' } }, { issue: { path: '/content/n', problem: 'must be number' } }],
  [{ action: 'accept' }, { issue: { path: '/content', problem: "must have required property 'n'" } }],
  ['yes', { issue: { path: '', problem: 'must be an object' } }],
])('the answer %j reads as %j', (given, read) => {
  expect(readAnswer(form({ n: { type: 'number' }, on: { type: 'boolean', default: true } }, ['n']), given)).toEqual(
    read,
  );
});
