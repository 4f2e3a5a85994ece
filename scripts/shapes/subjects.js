// Pairs each of our shapes with the official definition that it claims to match.
import { instancesOf } from './instances.js';
import { ref } from './official.js';
import { ours } from './ours.js';

const { METHODS, TASKS, wireParams, wireResult } = ours;

export const methodTableOf = (official) => (official.name === 'tasks' ? TASKS.methods : METHODS);

function methodSubjects(official, name, definition) {
  const method = methodTableOf(official)[name];
  if (!method) return [];
  // A question inside an input_required result is no JSON-RPC message, so it has none of a message's common parts.
  const embedded = official.methodsIn('InputRequest').includes(name);
  const common = embedded ? [] : [ref(method.result ? 'JSONRPCRequest' : 'JSONRPCNotification')];
  // An extension's schema leaves the `_meta` of its requests to the core.
  const bare = embedded || (official.name === 'tasks' && method.result);
  const params = {
    name: `${name} params`,
    shape: bare ? method.params : wireParams(method),
    own: method.params,
    schema: { allOf: official.propertyOf({ allOf: [ref(definition), ...common] }, 'params').reverse() },
    examples: official.examplesOf(definition).map((message) => message.params ?? {}),
  };
  if (!method.result) return [params];

  const resultName = definition.replace(/Request$/, 'Result');
  const result = {
    name: `${name} result`,
    shape: embedded ? method.result : wireResult(method.result, method.cacheable),
    own: method.result,
    schema: ref(resultName in official.definitions ? resultName : 'EmptyResult'),
    examples: official.examplesOf(`${resultName}Response`).map((message) => message.result),
  };
  return [params, result];
}

function otherSubjects(official) {
  const errors = Object.keys(official.definitions).filter((name) => name.endsWith('Error'));
  const isExtension = official.name === 'tasks';
  return [
    {
      name: 'error',
      shape: ours.rpcError,
      schema: ref('Error'),
      examples: errors.flatMap((name) => official.examplesOf(name)).map((example) => example.error ?? example),
    },
    { name: 'input_required result', shape: wireResult(ours.inputRequired), schema: ref('InputRequiredResult') },
    {
      name: 'created task',
      shape: wireResult(isExtension ? ours.task : ours.legacyTaskCreated),
      schema: ref('CreateTaskResult'),
    },
    { name: 'task subscriptions', shape: ours.subscriptionFilter, schema: ref('TaskSubscriptionNotifications') },
  ].filter(({ schema }) => schema.$ref in official.definitions);
}

/** `own` is a method's shape without the parts that its era adds. */
export const subjectsOf = (official) =>
  [
    ...[...official.methods].flatMap(([name, definition]) => methodSubjects(official, name, definition)),
    ...otherSubjects(official),
  ].map(({ schema, examples = [], ...subject }) => ({
    ...subject,
    official,
    accepts: official.judge(schema),
    instances: instancesOf(official, schema),
    examples: [...examples, ...instancesOf(official, schema, { examples: true })],
  }));
