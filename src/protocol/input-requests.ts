// What a client may be asked, and what counts as its answer.
import { exactJson, isObject, type JsonObject } from '../common/json.ts';
import { Recent } from '../common/recent.ts';
import { compileExactValidator } from '../schema/exact-validator.ts';
import { defaultsFiller } from '../schema/transform.ts';
import type { Validator } from '../schema/validator.ts';
import { METHODS } from './methods.ts';
import { MODERN, type Revision, within } from './revisions.ts';
import { fitTo, type Infer, type Issue } from './shape.ts';
import type { ClientCapabilities } from './shapes/base.ts';
import type { question } from './shapes/input-requests.ts';

export type InputRequest = Infer<typeof question>;
export type AnswerTo<Q extends InputRequest> = Infer<(typeof METHODS)[Q['method']]['result']>;

function capabilityFor({ method, params }: InputRequest): ClientCapabilities {
  if (method === 'roots/list') return { roots: {} };
  if (method === 'elicitation/create') return { elicitation: params.mode === 'url' ? { url: {} } : { form: {} } };
  const usesTools = params.tools !== undefined || params.toolChoice !== undefined;
  const usesContext = params.includeContext !== undefined && params.includeContext !== 'none';
  return { sampling: { ...(usesTools && { tools: {} }), ...(usesContext && { context: {} }) } };
}

/** The question's params as `revision` writes them. `id` names a URL question, where the revision wants that. */
export function paramsIn(revision: Revision, { method, params = {} }: InputRequest, id: string): JsonObject {
  return fitTo(revision, METHODS[method].params, 'url' in params ? { elicitationId: id, ...params } : params);
}

/** What the client would have to declare before it could be asked this, if it has not. */
export function missingCapability(
  question: InputRequest,
  { revision, capabilities }: { revision: Revision; capabilities: ClientCapabilities },
): ClientCapabilities | undefined {
  const needed = capabilityFor(question);
  const { roots, sampling, elicitation } = fitTo(revision, METHODS.initialize.params.fields.capabilities, capabilities);
  const declared: Record<string, JsonObject | undefined> = {
    roots,
    // Before 2025-11-25, sampling included context. An elicitation capability that names no mode means forms.
    sampling: sampling && !within(revision, { since: '2025-11-25' }) ? { ...sampling, context: {} } : sampling,
    elicitation: elicitation && !elicitation.url ? { ...elicitation, form: {} } : elicitation,
  };
  const has = Object.entries(needed).every(
    ([name, parts]) => declared[name] && Object.keys(parts).every((part) => declared[name]?.[part]),
  );
  // An older revision has no way to write some forms, such as one with a multiple choice.
  return has && !METHODS[question.method].params.at(revision).check(paramsIn(revision, question, ''))
    ? undefined
    : needed;
}

// Forms are often built from data, so there is no end to them.
const forms = new Recent<string, { validate: Validator; fill: ReturnType<typeof defaultsFiller> }>(256);

/** Throws if no answer could be checked against the schema. */
export function compileForm(schema: JsonObject) {
  const json = exactJson(schema);
  let form = forms.get(json);
  if (!form) {
    form = { validate: compileExactValidator(schema), fill: defaultsFiller(schema) };
    forms.set(json, form);
  }
  return form;
}

/** Checks an answer. An accepted form gets its defaults and loses the fields that were not asked for. */
export function readAnswer(
  question: InputRequest,
  given: unknown,
): { answer: JsonObject; issue?: undefined } | { issue: Issue } {
  // Some clients send `content: null` when they decline.
  const answer = isObject(given) && given.content === null ? { ...given, content: undefined } : given;
  const issue = METHODS[question.method].result.at(MODERN).check(answer);
  if (issue) return { issue };
  if (question.method !== 'elicitation/create') return { answer: answer as JsonObject };
  const { action, content = {} } = answer as AnswerTo<typeof question>;
  if (action !== 'accept' || question.params.mode === 'url') return { answer: { action } };

  const schema = question.params.requestedSchema;
  const asked = Object.fromEntries(Object.entries(content).filter(([name]) => Object.hasOwn(schema.properties, name)));
  const { validate, fill } = compileForm(schema);
  fill?.(asked);
  const mismatch = validate(asked);
  return mismatch
    ? { issue: { ...mismatch, path: `/content${mismatch.path}` } }
    : { answer: { action, content: asked } };
}
