// Tool definitions, and results against them.
import { isDeepStrictEqual } from 'node:util';
import { dig, isObject, type JsonObject, objectOr, objectsIn, tryParseJson } from '../../common/json.ts';
import { mirroredParams } from '../../protocol/headers.ts';
import { MODERN_ONLY, within } from '../../protocol/revisions.ts';
import { describeIssue } from '../../protocol/shape.ts';
import { APPS_PAGE, blame, type Offender } from '../rule.ts';
import { asDraft07, schemaProblem, validatorOf } from '../schemas.ts';
import { taskIn } from './knowledge.ts';
import { isComplete } from './results.ts';
import { ALLOW_CALLS, type Judgement, type PassiveCheck, type Seen } from './seen.ts';

/** Judges each listed tool: `true`, what is wrong with it, or `undefined` if the rule is not about it. */
const eachTool = (judgeTool: (tool: JsonObject, seen: Seen) => true | string | undefined) => ({
  declared: ['tools'],
  on: ['result'] as const,
  methods: ['tools/list'],
  judge(seen: Seen): Judgement {
    const tools = objectsIn(seen.body.tools);
    const judgements = tools.map((tool) => judgeTool(tool, seen));
    const at = judgements.findIndex((judgement) => typeof judgement === 'string');
    if (at === -1) return judgements.includes(true) || undefined;
    const offenders = judgements.flatMap((problem, index): Offender[] =>
      typeof problem === 'string' ? [[tools[index]?.name, problem]] : [],
    );
    return blame(offenders, { evidence: [{ label: 'listed', text: JSON.stringify(tools[at]) }] });
  },
});

/** A tool's final result, whether it came at once or through a task. */
function toolResultIn(seen: Seen): { tool: unknown; result: JsonObject } | undefined {
  const { method, body, request, conversation } = seen;
  if (method === 'tools/call')
    return isComplete(seen) && !taskIn(seen) ? { tool: request?.params.name, result: body } : undefined;
  const result = method === 'tasks/result' ? body : method === 'tasks/get' ? body.result : undefined;
  const tool = conversation.known.tasks.get(request?.params.taskId)?.tool;
  return isObject(result) && tool !== undefined ? { tool, result } : undefined;
}

const eachResult = (judgeResult: (result: JsonObject, tool: unknown, seen: Seen) => true | string | undefined) => ({
  since: '2025-06-18' as const,
  declared: ['tools'],
  wants: ALLOW_CALLS,
  on: ['result'] as const,
  methods: ['tools/call', 'tasks/result', 'tasks/get'],
  judge(seen: Seen): Judgement {
    const found = toolResultIn(seen);
    const judgement = found && judgeResult(found.result, found.tool, seen);
    return typeof judgement === 'string' ? blame([[found?.tool, judgement]]) : judgement;
  },
});

const NAMES = { level: 'SHOULD', spec: 'server/tools#tool-names', since: '2025-11-25' } as const;

export const TOOL_CHECKS: PassiveCheck[] = [
  {
    id: 'tools.name-length',
    title: 'Tool names have 1 to 128 characters',
    ...NAMES,
    fix: 'Rename the tool.',
    ...eachTool(({ name }) =>
      typeof name === 'string' ? (name !== '' && name.length <= 128) || `has ${name.length} characters` : undefined,
    ),
  },
  {
    id: 'tools.name-characters',
    title: 'Tool names use only letters, digits, _, - and .',
    ...NAMES,
    fix: 'Rename the tool, and put the name for people in "title".',
    ...eachTool(({ name }) =>
      typeof name === 'string' ? /^[\w.-]*$/.test(name) || 'has other characters' : undefined,
    ),
  },
  {
    id: 'tools.schema-valid',
    title: 'Tool schemas are valid in their dialect',
    level: 'MUST',
    spec: 'basic#schema-validation',
    since: '2025-11-25',
    fix: 'Correct the keyword, or name the dialect that the schema is written in with "$schema".',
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
    id: 'tools.header-marks',
    title: 'Every x-mcp-header is valid',
    level: 'MUST',
    spec: 'server/tools#x-mcp-header',
    ...MODERN_ONLY,
    fix: 'Mark only strings, integers and booleans that "properties" leads to, each with its own header name. Clients drop the tool otherwise.',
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
    fix: 'Remove x-mcp-header from the parameter: every proxy on the way sees headers.',
    ...eachTool(({ inputSchema }) => {
      const { params } = mirroredParams(objectOr(inputSchema));
      const secret = params.find((param) => param.secret);
      return secret ? `mirrors ${secret.path.join('.')}` : params.length > 0 || undefined;
    }),
  },
  {
    id: 'apps.tool-meta',
    title: 'A tool names its app by a ui:// URI, and a known visibility',
    level: 'MUST',
    spec: `${APPS_PAGE}#resource-discovery`,
    fix: 'Set _meta.ui.resourceUri to a ui:// URI, and list only "model" and "app" in _meta.ui.visibility.',
    ...eachTool((tool) => {
      const { resourceUri, visibility } = objectOr(dig(tool, '_meta', 'ui'));
      if (resourceUri === undefined) return undefined;
      if (!String(resourceUri).startsWith('ui://')) return `has the resourceUri ${JSON.stringify(resourceUri)}`;
      const isKnown = Array.isArray(visibility) && visibility.every((who) => who === 'model' || who === 'app');
      return visibility === undefined || isKnown || `has the visibility ${JSON.stringify(visibility)}`;
    }),
  },
  {
    id: 'tools.output-schema',
    title: 'Structured results match the output schema',
    level: 'MUST',
    spec: 'server/tools#output-schema',
    fix: 'Return structuredContent that matches, or correct the schema. Mark a failure with isError.',
    ...eachResult(({ structuredContent, isError }, tool, { conversation, revision }) => {
      const schema = conversation.known.outputSchemas.get(tool);
      if (!schema || isError === true) return undefined;
      if (structuredContent === undefined) return 'has an output schema, but gave no structuredContent';
      const validate = validatorOf(schema);
      const issue = validate?.(structuredContent);
      if (!issue) return validate && true;
      if (/^(took longer|cannot be validated)/.test(issue.problem)) return undefined;
      // Before there was a default dialect, draft-07 was as good a reading as any.
      const older = within(revision, { until: '2025-06-18' }) && validatorOf(asDraft07(schema));
      return (older && !older(structuredContent)) || `broke its schema: ${describeIssue(issue, 'structuredContent')}`;
    }),
  },
  {
    id: 'tools.text-copy',
    title: 'Structured results come with a text copy',
    level: 'SHOULD',
    spec: 'server/tools#structured-content',
    fix: 'Add a text block that holds the same JSON: some hosts show the model only the text.',
    ...eachResult(({ structuredContent, content }) => {
      if (structuredContent === undefined) return undefined;
      const texts = objectsIn(content).flatMap(({ text }) => (typeof text === 'string' ? text : []));
      if (texts.length === 0) return 'gave structuredContent and no text';
      // The specification's own example sends a summary, so other text is no offence.
      return texts.some((text) => isDeepStrictEqual(tryParseJson(text), structuredContent)) || undefined;
    }),
  },
  {
    id: 'tools.embedded-resources',
    title: 'A server that embeds resources declares resources',
    level: 'SHOULD',
    spec: 'server/tools#embedded-resources',
    fix: 'Declare and serve the resources capability.',
    ...eachResult(({ content }, _tool, { conversation: { known } }) => {
      if (!known.capabilities || !objectsIn(content).some(({ type }) => type === 'resource')) return undefined;
      return Boolean(known.capabilities.resources) || 'embeds a resource';
    }),
  },
];
