// Input requests (elicitation, sampling and roots): the capabilities that they need, and the validation of their
// responses.

import { BoundedMap } from '../common/bounded-map.ts';
import { exactJson, isObject, type JsonObject } from '../common/json.ts';
import { memoize } from '../common/memoize.ts';
import { compileExactValidator } from '../schema/exact-validator.ts';
import { defaultsFiller } from '../schema/transform.ts';
import type { Validator } from '../schema/validator.ts';
import { METHODS } from './methods.ts';
import { MODERN, type Revision, within } from './revisions.ts';
import { fitTo, type Infer, type Issue } from './shape.ts';
import type { ClientCapabilities } from './shapes/base.ts';
import type { inputRequest } from './shapes/input-requests.ts';

export type InputRequest = Infer<typeof inputRequest>;
export type AnswerTo<Q extends InputRequest> = Infer<(typeof METHODS)[Q['method']]['result']>;

export const isInputMethod = (method: string): boolean =>
  method === 'elicitation/create' || method === 'sampling/createMessage' || method === 'roots/list';

function capabilityFor({ method, params }: InputRequest): ClientCapabilities {
  if (method === 'roots/list') return { roots: {} };
  if (method === 'elicitation/create') return { elicitation: params.mode === 'url' ? { url: {} } : { form: {} } };
  const usesTools = params.tools !== undefined || params.toolChoice !== undefined;
  const usesContext = params.includeContext !== undefined && params.includeContext !== 'none';
  return { sampling: { ...(usesTools && { tools: {} }), ...(usesContext && { context: {} }) } };
}

/** The request's params in `revision`. `id` becomes a URL elicitation's `elicitationId`, in the revision that has one. */
export function paramsIn(revision: Revision, { method, params = {} }: InputRequest, id: string): JsonObject {
  return fitTo(revision, METHODS[method].params, 'url' in params ? { elicitationId: id, ...params } : params);
}

/** The capability that this request needs and the client has not declared, if any. */
export function missingCapability(
  request: InputRequest,
  { revision, capabilities }: { revision: Revision; capabilities: ClientCapabilities },
): ClientCapabilities | undefined {
  const needed = capabilityFor(request);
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
  // An older revision cannot express some forms, such as one with a multi-select field.
  return has && !METHODS[request.method].params.at(revision).check(paramsIn(revision, request, ''))
    ? undefined
    : needed;
}

// Forms are often built from data, so the cache needs a size limit.
const forms = new BoundedMap<string, { validate: Validator; fill: ReturnType<typeof defaultsFiller> }>(256);

/** Throws if the schema cannot be compiled. */
export const compileForm = (schema: JsonObject) =>
  memoize(forms, exactJson(schema), () => ({ validate: compileExactValidator(schema), fill: defaultsFiller(schema) }));

/** Validates a response. An accepted form gets its defaults, and loses any field that was not requested. */
export function readAnswer(
  request: InputRequest,
  given: unknown,
): { answer: JsonObject; issue?: undefined } | { issue: Issue } {
  // Some clients send `content: null` when they decline.
  const answer = isObject(given) && given.content === null ? { ...given, content: undefined } : given;
  const issue = METHODS[request.method].result.at(MODERN).check(answer);
  if (issue) return { issue };
  if (request.method !== 'elicitation/create') return { answer: answer as JsonObject };
  const { action, content = {} } = answer as AnswerTo<typeof request>;
  if (action !== 'accept' || request.params.mode === 'url') return { answer: { action } };

  const schema = request.params.requestedSchema;
  const asked = Object.fromEntries(Object.entries(content).filter(([name]) => Object.hasOwn(schema.properties, name)));
  const { validate, fill } = compileForm(schema);
  fill?.(asked);
  const mismatch = validate(asked);
  return mismatch
    ? { issue: { ...mismatch, path: `/content${mismatch.path}` } }
    : { answer: { action, content: asked } };
}
