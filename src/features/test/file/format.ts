// The test file format, described once for the parser and for the JSON Schema that editors use.
import { isObject, type JsonObject } from '../../../common/json.ts';
import { strayKey } from '../../../common/known-keys.ts';
import { quote } from '../../../common/text.ts';
import { patternProblem } from '../../../schema/patterns.ts';
import { parseRule } from '../../recording/compare/rules.ts';
import { ASK_FIELDS } from '../ask/format.ts';
import { pattern, patternSchema } from '../match/matchers.ts';
import * as d from './description.ts';
import { isReference, keysOf, VARIABLE_NAME } from './variables.ts';

export const FORMAT_VERSION = 1;

/** The parts of a step's outcome, which `expect` and `save` name. */
export const PARTS = ['data', 'text', 'result', 'error', 'task', 'questions'] as const;

const variableName = d.scalar(
  'a name of letters, digits, _ and -',
  { type: 'string', pattern: VARIABLE_NAME.source },
  (name) => VARIABLE_NAME.test(String(name)),
);

const ignoreRules = d.about(
  'Parts of a snapshot that may vary, as for replay --ignore.',
  d.listOf(
    d.scalar(
      'a rule such as createdAt',
      { type: 'string' },
      (rule) => typeof rule === 'string' && parseRule(rule) !== undefined,
    ),
  ),
);

const timeout = d.about('The most time that a step may take, with its input requests and its task.', d.duration);

const mapping: d.Description = {
  ...d.anyObject,
  check: (args, path) => isReference(args) || d.anyObject.check(args, path),
};

const notification = d.object({ method: d.about('Such as notifications/progress.', d.text), params: pattern }, [
  'method',
]);

const event = d.object(
  {
    name: d.about('The event type, such as order.shipped.', d.text),
    args: d.about("The subscription's arguments.", mapping),
    data: d.about('Its payload.', pattern),
    mode: d.about('How to subscribe. By default push, or else poll.', d.oneOf('push', 'poll')),
    never: d.about('True if no such event may arrive.', d.flag),
  },
  ['name'],
);

const expectation = d.refined<JsonObject>(
  d.object({
    data: d.about('The structured result, or else the JSON in the text.', pattern),
    text: d.about("The text of the result, or an error's message.", pattern),
    result: d.about('The whole result.', pattern),
    isError: d.about('True if the tool must report a failure in its result.', d.flag),
    error: d.about('The JSON-RPC error that the server must answer with: code, message and data.', pattern),
    outcome: d.about(
      'refused: an error of either kind, but no internal one. handled: that, or a success.',
      d.oneOf('refused', 'handled'),
    ),
    clean: d.about(
      'The call has no fault that mcprig fuzz looks for. A duration goes on watching for that long after the answer.',
      d.either((value) => typeof value === 'string', d.duration, d.oneOf(true)),
    ),
    task: d.about('The last state of the task that the call became.', pattern),
    questions: d.about('The input requests that the server made, each with its kind and message.', pattern),
    notifications: d.about(
      'Notifications that must arrive, in this order. An empty list allows none.',
      d.listOf(notification, { mayBeEmpty: true }),
    ),
    events: d.about('Events that the step must cause, in this order within one subscription.', d.listOf(event)),
    snapshot: d.about(
      'Compare the result with the one that --update stored.',
      d.either(isObject, d.object({ ignore: ignoreRules }), d.oneOf(true)),
    ),
  }),
  (value, path) => {
    const [first, second] = ['isError', 'error', 'outcome'].filter((key) => key in value);
    if (second)
      throw new d.Mistake([...path, second], `${first} and ${second} exclude each other.`, 'Keep one of them.');
  },
);

const savedPath = d.scalar(
  `a path that starts with one of ${PARTS.join(', ')}`,
  { type: 'string', pattern: `^(${PARTS.join('|')})($|[.[])` },
  (path) => typeof path === 'string' && PARTS.some((part) => part === keysOf(path)[0]),
  'Write a path such as data.tickets.0.id.',
);

const savedMatch = d.object(
  {
    pattern: d.about(
      'A regular expression for the text. Its first group is saved.',
      d.scalar(
        'a regular expression',
        { type: 'string' },
        (source) => typeof source === 'string' && !patternProblem(source),
      ),
    ),
    type: d.oneOf('string', 'number'),
  },
  ['pattern'],
);

const request = {
  answers: d.about(
    'Values for the fields of any form, by name. Or a list, with one answer for each input request.',
    d.either(Array.isArray, d.listOf(d.anything), d.mapOf(d.anything)),
  ),
  expect: d.about('Without it, the step must only succeed.', expectation),
  save: d.about(
    `Names for parts of the outcome, which later steps use as \${name}.`,
    d.mapOf(d.either(isObject, savedMatch, savedPath), variableName),
  ),
  timeout,
};

const named = {
  args: d.about('The arguments. They are sent as they are, even if they break the schema.', mapping),
  unlisted: d.about('True if the server is meant not to list this name, or one of these arguments.', d.flag),
  ...request,
};

/** The keys of each kind of step, by the key that marks it. `run/steps.ts` has the function that runs it. */
const STEP_FIELDS = {
  call: { call: d.about('The name of the tool to call.', d.text), ...named },
  read: { read: d.about('The URI of the resource to read.', d.text), ...request },
  prompt: { prompt: d.about('The name of the prompt to get.', d.text), ...named },
  skill: { skill: d.about('The skill to read and verify: NAME, NAME/PATH or the URI of a file.', d.text), ...request },
  ask: { ...ASK_FIELDS, answers: request.answers, timeout: d.about('The most time for each tool call.', d.duration) },
} satisfies Record<string, d.Fields>;

export type StepKind = keyof typeof STEP_FIELDS;

const STEP_KINDS = Object.keys(STEP_FIELDS) as StepKind[];

export const kindOf = (step: JsonObject): StepKind | undefined => STEP_KINDS.find((kind) => kind in step);

/** A mapping that has one of the marking keys, and then only the fields that go with it. */
function marked(variants: Record<string, d.Fields>, required: string[] = []): d.Description {
  const marks = Object.keys(variants);
  const objects = new Map(
    Object.entries(variants).map(([mark, fields]) => [mark, d.object(fields, [...required, mark])]),
  );
  const rule = (value: JsonObject, path: d.Path): void => {
    const [mark, other] = marks.filter((key) => key in value);
    if (other)
      throw new d.Mistake(
        [...path, other],
        `${quote(other)} cannot be beside ${quote(String(mark))}.`,
        'List several steps under "steps".',
      );
    if (mark) {
      objects.get(mark)?.check(value, path);
      return;
    }
    const stray = strayKey(value, [...new Set(Object.values(variants).flatMap(Object.keys))]);
    if (stray) throw new d.Mistake([...path, stray.key], `The key ${quote(stray.key)} is unknown here.`, stray.fix);
    throw new d.Mistake(path, `${d.nameAt(path)} has nothing to run.`, `Add one of ${marks.join(', ')}.`);
  };
  return d.refined(d.anyObject, rule, { anyOf: [...objects.values()].map(({ schema }) => schema) });
}

const step = marked(STEP_FIELDS);
const steps = d.listOf({ schema: { $ref: '#/definitions/step' }, check: step.check });

export const table = d.about(
  `Runs the test once for each row, with its values as \${name}.`,
  d.listOf(d.mapOf(d.anything, variableName)),
);

const skipReason = d.refined<string>(d.text, (reason, path) => {
  if (/^(no?|false|off|0)$/i.test(reason.trim()))
    throw new d.Mistake(
      path,
      `${quote(reason)} is a text, so it would be the reason to skip the test.`,
      'To run the test, write skip: false, with no quotes.',
    );
});

const testFields = {
  name: d.about('What is true when the test passes.', d.text),
  each: table,
  skip: d.about(
    'True, or the reason why it is not run.',
    d.either((value) => typeof value === 'string', skipReason, d.flag),
  ),
  era: d.about('Run it only in this era.', d.oneOf('modern', 'legacy')),
  restart: d.about('Connect again before this test, which restarts a server that mcprig started.', d.flag),
  setup: d.about('Steps before this test.', steps),
  teardown: d.about('Steps after this test, even if it fails.', steps),
};

export const TEST_KEYS = Object.keys(testFields);

export const test = marked(
  {
    steps: { ...testFields, steps, timeout },
    ...Object.fromEntries(Object.entries(STEP_FIELDS).map(([kind, fields]) => [kind, { ...testFields, ...fields }])),
  },
  ['name'],
);

export const file = d.object(
  {
    $schema: d.text,
    version: d.about('The version of this format.', d.oneOf(FORMAT_VERSION)),
    definitions: d.about('A place for YAML anchors. It has no other meaning.', d.anything),
    timeout,
    ignore: ignoreRules,
    roots: d.about('Folders to offer as roots, relative to this file.', d.listOf(d.text)),
    setup: d.about('Steps before the first test.', steps),
    teardown: d.about('Steps after the last test, whatever happened.', steps),
    beforeEach: d.about('Steps before each test.', steps),
    afterEach: d.about('Steps after each test, even if it fails.', steps),
    // A test is checked once a row of its table has been put in.
    tests: d.listOf({ schema: test.schema, check: d.anyObject.check }, { mayBeEmpty: true }),
  },
  ['tests'],
);

/** A reference may stand for a value of any type, so the schema accepts one wherever it asks for a plain value. */
function withReferences(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withReferences);
  if (!isObject(schema)) return schema;
  const { description, ...rest } = schema;
  if (
    schema.enum ||
    schema.type === 'boolean' ||
    schema.type === 'number' ||
    (schema.type === 'object' && Object.keys(rest).length === 1)
  )
    return { ...(description ? { description } : {}), anyOf: [rest, { type: 'string', pattern: '^\\$\\{.+\\}$' }] };
  return Object.fromEntries(Object.entries(schema).map(([key, item]) => [key, withReferences(item)]));
}

export const jsonSchema = (): unknown =>
  withReferences({
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'mcprig test file',
    ...file.schema,
    definitions: { step: step.schema, pattern: patternSchema() },
  });
