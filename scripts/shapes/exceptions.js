// Every place where we knowingly differ from a published schema.json. One that changes nothing fails the check.

const BEFORE_TASKS = ['2024-11-05', '2025-03-26', '2025-06-18'];
const LEGACY = [...BEFORE_TASKS, '2025-11-25'];

/** `to` rewrites the subschema `at` a path from the file's definitions. */
export const CORRECTIONS = [
  {
    why: 'schema.ts allows any number in a form answer; the generator wrote "integer".',
    in: ['2025-06-18', '2025-11-25', '2026-07-28'],
    at: 'ElicitResult/properties/content/additionalProperties',
    to: (published) => ({ anyOf: [published, { type: 'number' }] }),
  },
  {
    why: 'schema.ts allows fractions and null in a JSON value; the generator lost both.',
    in: ['2026-07-28', 'tasks'],
    at: 'JSONValue',
    to: (published) => ({ anyOf: [published, { type: ['number', 'null'] }] }),
  },
  {
    why: 'The text sets a limit of 100 completions, which only the newest schema.json enforces.',
    in: LEGACY,
    at: 'CompleteResult/properties/completion/properties/values',
    to: (published) => ({ ...published, maxItems: 100 }),
  },
  {
    why: 'The text has servers ignore answers under unknown keys, so an answer is checked only against its question.',
    in: ['tasks'],
    at: 'UpdateTaskRequest/allOf/1/properties/params/properties/inputResponses',
    to: () => ({ type: 'object' }),
  },
  ...['CancelTaskResult/allOf/1', 'UpdateTaskResult/allOf/1', 'GetTaskResult/allOf/2', 'CreateTaskResult/allOf/2'].map(
    (result) => ({
      why: 'A reader picks the shape by resultType, so shapes take any string there, as the core schema does.',
      in: ['tasks'],
      at: `${result}/properties/resultType`,
      to: () => ({ type: 'string' }),
    }),
  ),
];

const sampling = (part) => [
  `sampling/createMessage params/messages/0/${part}`,
  `sampling/createMessage result/${part}`,
];

/** Values that a revision has no way to write, by where its check stops them. A question of that kind is never asked. */
export const INEXPRESSIBLE = [
  { why: 'Several blocks in one sampling message.', in: BEFORE_TASKS, at: sampling('content') },
  { why: 'Tool use in sampling, or audio before 2025-03-26.', in: BEFORE_TASKS, at: sampling('content/type') },
  { why: 'A URL question.', in: ['2025-06-18'], at: ['elicitation/create params/requestedSchema'] },
  {
    why: 'A multiple choice.',
    in: ['2025-06-18'],
    at: ['elicitation/create params/requestedSchema/properties/key/type', 'elicitation/create result/content/key'],
  },
  {
    why: 'A URL question without an id. The encoder adds one before it fits the question.',
    in: ['2025-11-25'],
    at: ['elicitation/create params/elicitationId'],
  },
  {
    why: 'A cancellation that names no request, which only 2025-11-25 allows.',
    in: [...BEFORE_TASKS, '2026-07-28'],
    at: ['notifications/cancelled params/requestId'],
  },
].flatMap((exception) => exception.at.map((at) => ({ ...exception, at })));
