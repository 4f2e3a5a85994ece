// Tool definitions, and whether results match them.
import { isDeepStrictEqual } from 'node:util';
import { dig, isObject, type JsonObject, objectOr, objectsIn, tryParseJson } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { mirroredParams } from '../../protocol/headers.ts';
import { eraOf, MODERN_ONLY, within } from '../../protocol/revisions.ts';
import { describeIssue, type Issue } from '../../protocol/shape.ts';
import { APP_TOOL_META, checkToolMeta } from '../apps.ts';
import { skip } from '../check.ts';
import { brokenFor, type SubjectProblem } from '../rule.ts';
import { asDraft07, brokenReferenceOrPattern, CLIENTS, schemaProblem, validatorOf } from '../schemas.ts';
import { needsToolThat, type Observation, type Outcome, type PassiveCheck } from './passive-check.ts';
import { isComplete } from './results.ts';
import { taskIn } from './server-state.ts';

/** Checks each listed tool. The callback returns `true`, the problem, or `undefined` if the rule does not apply. */
const eachTool = (checkTool: (tool: JsonObject, observed: Observation) => true | string | undefined) => ({
  declared: ['tools'],
  on: ['result'] as const,
  methods: ['tools/list'],
  check(observed: Observation): Outcome {
    const tools = objectsIn(observed.body.tools);
    const outcomes = tools.map((tool) => checkTool(tool, observed));
    const at = outcomes.findIndex((outcome) => typeof outcome === 'string');
    if (at === -1) return outcomes.includes(true) || undefined;
    const problems = outcomes.flatMap((problem, index): SubjectProblem[] =>
      typeof problem === 'string' ? [[tools[index]?.name, problem]] : [],
    );
    return brokenFor(problems, { evidence: [{ label: 'listed', text: JSON.stringify(tools[at]) }] });
  },
});

/** A tool's final result, returned directly or through a task. */
function toolResultIn(observed: Observation): { tool: unknown; result: JsonObject } | undefined {
  const { method, body, request, conversation } = observed;
  if (method === 'tools/call')
    return isComplete(observed) && !taskIn(observed) ? { tool: request?.params.name, result: body } : undefined;
  const result = method === 'tasks/result' ? body : method === 'tasks/get' ? body.result : undefined;
  const tool = conversation.serverState.tasks.get(request?.params.taskId)?.tool;
  return isObject(result) && tool !== undefined ? { tool, result } : undefined;
}

const eachResult = (checkResult: (result: JsonObject, tool: unknown, observed: Observation) => Outcome) => ({
  since: '2025-06-18' as const,
  declared: ['tools'],
  on: ['result'] as const,
  methods: ['tools/call', 'tasks/result', 'tasks/get'],
  check(observed: Observation): Outcome {
    const found = toolResultIn(observed);
    const outcome = found && checkResult(found.result, found.tool, observed);
    return typeof outcome === 'string' ? brokenFor([[found?.tool, outcome]]) : outcome;
  },
});

/** The validator gave up, which says nothing of the value. */
const isUndecided = ({ problem }: Issue): boolean => /^(took longer|cannot be validated)/.test(problem);

/** How a value breaks its schema as the specification reads it: `true` if it does not, `undefined` if that is unknown. */
function issueBySpecification(schema: JsonObject, value: unknown, { revision }: Observation): Issue | true | undefined {
  const validate = validatorOf(schema);
  const issue = validate?.(value);
  if (!issue) return validate && true;
  if (isUndecided(issue)) return undefined;
  // These revisions have no default dialect, so draft-07 is accepted too.
  const older = within(revision, { until: '2025-06-18' }) && validatorOf(asDraft07(schema));
  return (older && !older(value)) || issue;
}

/** Whether tools.schema-valid reports this schema, so that no other check need. */
const isInvalid = (schema: JsonObject, { revision }: Observation): boolean =>
  within(revision, { since: '2025-11-25' }) && schemaProblem(schema) !== undefined;

function checkOutputCompiles({ outputSchema: schema }: JsonObject, observed: Observation): true | string | undefined {
  if (!isObject(schema) || isInvalid(schema, observed)) return undefined;
  const problem = CLIENTS[eraOf(observed.revision)].compileProblem(schema);
  if (problem) return `has an outputSchema that the official TypeScript clients cannot compile: it ${problem}`;
  const { $id } = schema;
  const first =
    typeof $id === 'string' && objectsIn(observed.body.tools).find((tool) => dig(tool, 'outputSchema', '$id') === $id);
  return (
    !first ||
    isDeepStrictEqual(first.outputSchema, schema) ||
    `has an outputSchema with the $id of ${quote(String(first.name))}, so the official TypeScript clients check its results by that tool's schema`
  );
}

const refusedTuple = (tool: unknown, schema: JsonObject): Outcome =>
  brokenFor(
    [[tool, 'returned a tuple that @modelcontextprotocol/sdk refuses, because that client does not read prefixItems']],
    {
      evidence: [{ label: 'output schema', text: JSON.stringify(schema) }],
      fix: 'That client applies "items" to every element. Describe the value as an array of one type, or as an object.',
    },
  );

const NAMES = { level: 'SHOULD', spec: 'server/tools#tool-names', since: '2025-11-25' } as const;

export const TOOL_CHECKS: PassiveCheck[] = [
  {
    id: 'tools.name-length',
    title: 'Tool names have 1 to 128 characters',
    ...NAMES,
    fix: 'Rename the tool.',
    unexercised: skip('The server lists no tools.'),
    ...eachTool(({ name }) =>
      typeof name === 'string'
        ? (name !== '' && name.length <= 128) || `has a name of ${name.length} characters`
        : undefined,
    ),
  },
  {
    id: 'tools.name-characters',
    title: 'Tool names use only letters, digits, _, - and .',
    ...NAMES,
    fix: 'Rename the tool, and put the display name in "title".',
    unexercised: skip('The server lists no tools.'),
    ...eachTool(({ name }) =>
      typeof name === 'string'
        ? /^[\w.-]*$/.test(name) || 'has a character other than a letter, digit, _, - or . in its name'
        : undefined,
    ),
  },
  {
    id: 'tools.schema-valid',
    title: 'Tool schemas are valid in their dialect',
    level: 'MUST',
    spec: 'basic#schema-validation',
    since: '2025-11-25',
    fix: 'Correct the keyword, or name the dialect that the schema is written in with "$schema".',
    unexercised: skip('The server lists no tools.'),
    ...eachTool((tool) => {
      for (const key of ['inputSchema', 'outputSchema']) {
        const schema = tool[key];
        const problem = isObject(schema) && schemaProblem(schema);
        if (problem) return `has an invalid ${key}: ${problem}`;
      }
      return true;
    }),
  },
  {
    id: 'tools.output-compiles',
    title: 'The official clients can compile the output schemas',
    level: 'MUST',
    spec: 'server/tools#output-schema',
    since: '2025-06-18',
    fix: 'Correct the schema: one such tool makes @modelcontextprotocol/sdk refuse the whole list. In a pattern, escape only ^ $ \\ . * + ? ( ) [ ] { } | and /.',
    unexercised: skip('No listed tool has a valid output schema.'),
    ...eachTool(checkOutputCompiles),
  },
  {
    id: 'tools.input-compiles',
    title: 'The patterns and references of input schemas can be compiled',
    level: 'SHOULD',
    spec: 'server/tools#tool',
    fix: 'Correct the schema, for hosts that validate arguments. Include what a $ref names. In a pattern, escape only ^ $ \\ . * + ? ( ) [ ] { } | and /.',
    unexercised: skip('The server lists no tools.'),
    ...eachTool(({ inputSchema }) => {
      const problem = isObject(inputSchema) && brokenReferenceOrPattern(inputSchema);
      return problem ? `has an inputSchema that ${problem}` : true;
    }),
  },
  {
    id: 'tools.header-marks',
    title: 'Every x-mcp-header is valid',
    level: 'MUST',
    spec: 'server/tools#x-mcp-header',
    ...MODERN_ONLY,
    fix: 'Use x-mcp-header only on string, integer and boolean parameters reached through "properties", each with a unique header name. Otherwise clients drop the tool.',
    unexercised: skip('No listed tool has an x-mcp-header.'),
    ...eachTool(({ inputSchema }) => {
      const { params, problem } = mirroredParams(objectOr(inputSchema));
      return problem ? `is invalid: ${problem}` : params.length > 0 || undefined;
    }),
  },
  {
    id: 'tools.header-secrets',
    title: 'No secret parameter is mirrored into a header',
    level: 'SHOULD',
    spec: 'server/tools#x-mcp-header',
    ...MODERN_ONLY,
    fix: 'Remove x-mcp-header from the parameter, because proxies can read and log headers.',
    unexercised: skip('No listed tool has an x-mcp-header.'),
    ...eachTool(({ inputSchema }) => {
      const { params } = mirroredParams(objectOr(inputSchema));
      const secret = params.find((param) => param.secret);
      return secret ? `mirrors ${secret.path.join('.')} into a header` : params.length > 0 || undefined;
    }),
  },
  { ...APP_TOOL_META, unexercised: skip('No listed tool has an app.'), ...eachTool(checkToolMeta) },
  {
    id: 'tools.output-schema',
    title: 'Structured results match the output schema',
    level: 'MUST',
    spec: 'server/tools#output-schema',
    fix: 'Return structuredContent that matches, or correct the schema. Mark a failure with isError.',
    appliesWith: 'tools.output-compiles',
    ...needsToolThat('with an output schema succeeded'),
    ...eachResult(({ structuredContent, isError }, tool, observed) => {
      const schema = observed.conversation.serverState.outputSchemas.get(tool);
      if (!schema || isError === true) return undefined;
      if (structuredContent === undefined) return 'has an output schema, but returned no structuredContent';
      const issue = issueBySpecification(schema, structuredContent, observed);
      if (typeof issue !== 'object') return issue;
      return `returned a result that does not match its output schema: ${describeIssue(issue, 'structuredContent')}`;
    }),
  },
  {
    id: 'tools.output-accepted',
    title: 'The official clients accept structured results',
    level: 'MUST',
    spec: 'server/tools#output-schema',
    fix: 'These clients enforce "format": a date-time needs a zone, such as Z. Correct the value or the schema. Send no structuredContent with an error unless it fits.',
    appliesWith: 'tools.output-compiles',
    ...needsToolThat('with an output schema succeeded'),
    ...eachResult(({ structuredContent, isError }, tool, observed) => {
      const schema = observed.conversation.serverState.outputSchemas.get(tool);
      const era = eraOf(observed.revision);
      // Only the first major version validates an error.
      if (!schema || structuredContent === undefined || (isError === true && era === 'modern')) return undefined;
      if (isError !== true && typeof issueBySpecification(schema, structuredContent, observed) === 'object')
        return undefined;
      const validators = CLIENTS[era].validatorsOf(schema) ?? [];
      const issues = validators.map((validate) => validate(structuredContent));
      const issue = issues.find(Boolean);
      if (!issue) return validators.length > 0 || undefined;
      if (isUndecided(issue)) return undefined;
      // The last validator is the one that reads the schema in its own dialect.
      if (!issues.at(-1) && JSON.stringify(schema).includes('"prefixItems"')) return refusedTuple(tool, schema);
      const what = isError === true ? 'an error' : 'a result';
      return `returned ${what} that the official TypeScript clients refuse: ${describeIssue(issue, 'structuredContent')}`;
    }),
  },
  {
    id: 'tools.text-copy',
    title: 'Structured results come with a text copy',
    level: 'SHOULD',
    spec: 'server/tools#structured-content',
    fix: 'Add a text block with the same JSON, because some hosts show the model only the text.',
    ...needsToolThat('returned structuredContent, except with a summary as its text, which is allowed'),
    ...eachResult(({ structuredContent, content }) => {
      if (structuredContent === undefined) return undefined;
      const texts = objectsIn(content).flatMap(({ text }) => (typeof text === 'string' ? text : []));
      if (texts.length === 0) return 'returned structuredContent without text';
      // The specification's own example sends a summary, so different text is not a violation.
      return texts.some((text) => isDeepStrictEqual(tryParseJson(text), structuredContent)) || undefined;
    }),
  },
  {
    id: 'tools.embedded-resources',
    title: 'A server that embeds resources declares resources',
    level: 'SHOULD',
    spec: 'server/tools#embedded-resources',
    fix: 'Declare and serve the resources capability.',
    ...needsToolThat('embedded a resource'),
    ...eachResult(({ content }, _tool, { conversation: { serverState } }) => {
      if (!serverState.capabilities || !objectsIn(content).some(({ type }) => type === 'resource')) return undefined;
      return (
        Boolean(serverState.capabilities.resources) || 'embeds a resource, but the server does not declare resources'
      );
    }),
  },
];
