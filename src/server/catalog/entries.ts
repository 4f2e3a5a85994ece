// Checks a definition and prepares it for serving.

import { isDeepStrictEqual } from 'node:util';
import { messageOf, type ToolkitError, usageError } from '../../common/errors.ts';
import { type JsonObject, objectOr } from '../../common/json.ts';
import { strayKey } from '../../common/known-keys.ts';
import { parseUrl } from '../../common/network.ts';
import { nearest } from '../../common/suggest.ts';
import { quote } from '../../common/text.ts';
import { pageUi, toolUi } from '../../protocol/apps.ts';
import { DELIVERY_MODES, type EventType, eventType } from '../../protocol/events.ts';
import { type MirroredParam, mirroredParams } from '../../protocol/headers.ts';
import { isMimeType, isTimestamp } from '../../protocol/media.ts';
import { MODERN, NEWEST_LEGACY } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import { type Resource, type ResourceTemplate, resource, resourceTemplate } from '../../protocol/shapes/content.ts';
import { type Prompt, prompt, type Tool, tool } from '../../protocol/shapes/features.ts';
import { isUriTemplate, UriTemplate } from '../../protocol/uri-template.ts';
import { alternativesOf, propertiesOf } from '../../schema/from-text.ts';
import { SchemaError } from '../../schema/inspect.ts';
import type { ValidatorCache } from '../../schema/validator.ts';
import { type AccessRule, isResourceScope, mergeRules, SCOPE_HINT } from './access-rule.ts';
import { linkFields, pageFields } from './apps.ts';
import { CompiledSchema, type Schema } from './compiled-schema.ts';
import type {
  AnyDefinition,
  EventDefinition,
  PromptDefinition,
  ResourceDefinition,
  ToolDefinition,
} from './definitions.ts';
import { DeclaredReturnType } from './return-type.ts';
import { parametersIn } from './uri-variables.ts';

export interface EntryOptions {
  /** Its calls do not use the stored state of its module's class, if that has any. */
  isStateless?: boolean;
  validators?: ValidatorCache | undefined;
  /** We made the schemas ourselves, so they need not be compiled to know that they are valid. */
  generated?: boolean;
  /** The module whose `memory` it uses. */
  module?: string;
  /** That module's access rule. */
  access?: AccessRule | undefined;
  /** What `--prefix` would put before its name, where that is not done already. */
  unusedPrefix?: string | undefined;
  /** Its name in its module, where `--prefix` changes that. */
  declaredName?: string | undefined;
  /** The schema of a method's declared return type, with its marks. */
  returnType?: JsonObject | undefined;
  isUnlisted?: boolean;
  /** Where the definition was written, for messages. */
  origin?: (() => string) | undefined;
}

/** What a list needs of each of its members. */
export interface Listed<Item = unknown> {
  /** Such as `tool find`. */
  readonly label: string;
  /** What a list shows. */
  readonly item: Item;
  readonly access: AccessRule;
  readonly definition?: AnyDefinition;
  /** It is served, but no list shows it. */
  readonly isUnlisted?: boolean | undefined;
}

export interface Entry<Definition extends AnyDefinition = AnyDefinition, Item = unknown> extends Listed<Item> {
  readonly definition: Definition;
  readonly input: CompiledSchema;
  readonly returnType: DeclaredReturnType | undefined;
  /** Running it twice does no harm. */
  readonly repeatable: boolean;
  readonly confirmsFirst: boolean;
  readonly startsAsTask: boolean;
  /** It has no retry, lock, queue, throttle, cache, confirmation or task. */
  readonly isPlain: boolean;
  readonly isStateless: boolean;
  readonly module: string;
  readonly unusedPrefix: string | undefined;
  readonly declaredName: string | undefined;
  readonly origin: EntryOptions['origin'];
}

export interface ToolEntry extends Entry<ToolDefinition, Tool> {
  readonly output: CompiledSchema | undefined;
  readonly mirrored: readonly MirroredParam[];
}

export interface ResourceEntry extends Entry<ResourceDefinition, Resource | ResourceTemplate> {
  readonly template: UriTemplate | undefined;
}

export type PromptEntry = Entry<PromptDefinition, Prompt>;

/** Its `definition` is what a job needs to run `event.match`. */
export interface EventEntry extends Entry<AnyDefinition, EventType> {
  readonly event: EventDefinition;
  readonly payload: CompiledSchema;
  readonly mirrored: readonly MirroredParam[];
}

export const NO_ARGUMENTS = { type: 'object', properties: {}, additionalProperties: false };
/** Shared, or each of 100,000 resources would keep a validator of its own. */
let noArguments: CompiledSchema | undefined;
const TOOL_NAME = /^[\w.-]{1,128}$/;

const flag = s.optional(s.boolean);
const milliseconds = s.optional(s.naturalNumber);
const unchecked = s.optional(s.anything);
const running = {
  timeoutMs: milliseconds,
  retry: s.optional(s.object({ times: s.naturalNumber, delayMs: s.naturalNumber })),
  resumable: flag,
  lock: s.optional(s.either(s.string, s.boolean)),
  concurrency: s.optional(s.naturalNumber),
  throttle: s.optional(s.object({ calls: s.naturalNumber, perMs: s.naturalNumber })),
  cacheMs: milliseconds,
  auth: s.optional(s.literal('required', 'optional')),
  scopes: s.optional(s.array(s.string)),
  run: unchecked,
  inputSchema: unchecked,
};
const contentAnnotations = resource.fields.annotations;
const cacheHint = s.object({ ttlMs: s.naturalNumber, cacheScope: s.literal('public', 'private') });

/** The fields of each kind that no list shows. */
const UNLISTED = {
  tool: s.object({
    ...running,
    outputSchema: unchecked,
    mimeType: s.optional(s.string),
    contentAnnotations,
    confirm: flag,
    task: s.optional(s.literal('optional', 'required')),
    deferTask: flag,
    ui: s.optional(toolUi),
  }),
  resource: s.object({
    ...running,
    uri: s.string,
    cache: s.optional(cacheHint),
    ui: s.optional(pageUi),
    complete: s.optional(s.anyObject),
  }),
  prompt: s.object({ ...running, contentAnnotations, complete: s.optional(s.anyObject) }),
  'event type': s.object({
    timeoutMs: milliseconds,
    auth: running.auth,
    scopes: running.scopes,
    inputSchema: unchecked,
    payloadSchema: s.anything,
    delivery: s.optional(eventType.fields.delivery),
    match: unchecked,
  }),
};

const LISTED = {
  tool: ['name', 'title', 'description', 'annotations', 'icons', '_meta'],
  resource: ['name', 'title', 'description', 'mimeType', 'annotations', 'size', 'icons', '_meta'],
  prompt: ['name', 'title', 'description', 'icons', '_meta'],
  'event type': ['name', 'description', '_meta'],
};

/** The steps that all kinds share. */
class EntryBuilder {
  readonly label: string;
  readonly listed: JsonObject = {};
  readonly #kind: keyof typeof LISTED;
  readonly #options: EntryOptions;

  constructor(kind: keyof typeof LISTED, definition: AnyDefinition | EventDefinition, options: EntryOptions) {
    this.label = `${kind} ${definition?.name ?? 'without a name'}`;
    this.#kind = kind;
    this.#options = options;
    this.check<unknown>(UNLISTED[kind], definition);
    const stray = strayKey(definition, [...LISTED[kind], ...Object.keys(UNLISTED[kind].fields)]);
    if (stray) throw this.invalid(`has the unknown field "${stray.key}"`, stray.fix);
    for (const [key, value] of Object.entries(definition)) if (LISTED[kind].includes(key)) this.listed[key] = value;
    if (kind !== 'event type' && typeof (definition as AnyDefinition).run !== 'function')
      throw this.invalid('has no run function', 'Add run(args, call) { … }.');
  }

  invalid(problem: string, fix: string): ToolkitError {
    const where = this.#options.origin ? `${this.#options.origin()}: ` : '';
    return usageError('definition.invalid', `${where}The ${this.label} ${problem}.`, fix);
  }

  check<T>(shape: s.Shape<T>, value: unknown): T {
    const issue = shape.at(MODERN).check(value);
    if (issue) throw this.invalid(`is invalid: ${s.describeIssue(issue, 'definition')}`, 'Correct that field.');
    return value as T;
  }

  compileSchema(schema: Schema, side: 'input' | 'output'): CompiledSchema {
    if (schema === NO_ARGUMENTS) {
      noArguments ??= new CompiledSchema(schema, side, this.#options.validators);
      return noArguments;
    }
    try {
      const compiled = new CompiledSchema(schema, side, this.#options.validators, this.#options.generated);
      if (!this.#options.generated) compiled.prepare();
      return compiled;
    } catch (error) {
      if (!(error instanceof SchemaError)) throw error;
      throw this.invalid(`has an ${side} schema that ${error.message}`, `Correct its ${side}Schema.`);
    }
  }

  entry<D extends AnyDefinition, Item>(
    definition: D,
    item: Item,
    input: CompiledSchema,
    repeatable = true,
  ): Entry<D, Item> {
    const {
      retry,
      lock,
      concurrency,
      throttle,
      cacheMs,
      confirm = false,
      task,
      deferTask,
    } = definition as ToolDefinition;
    const { module = '', unusedPrefix, declaredName, origin, access, returnType, isStateless = false } = this.#options;
    const invalidScope = definition.scopes?.find((scope) => !isResourceScope(scope));
    if (invalidScope !== undefined) throw this.invalid(`has ${quote(invalidScope)} as a scope`, SCOPE_HINT);
    const isPlain = !(retry || lock || concurrency || throttle || cacheMs || confirm || task);
    return {
      label: this.label,
      definition,
      item,
      input,
      returnType:
        returnType &&
        new DeclaredReturnType(returnType, () => `${origin?.()}: The ${this.label}`, this.#kind === 'event type'),
      repeatable,
      confirmsFirst: confirm,
      startsAsTask: Boolean(task && !deferTask),
      isPlain,
      isStateless,
      access: mergeRules(access, definition),
      module,
      unusedPrefix,
      declaredName,
      origin,
    };
  }
}

const HINTS = ['readOnlyHint', 'destructiveHint', 'idempotentHint', 'openWorldHint'];

/** Annotations may have other keys, but a host that misses `destructiveHint` may not ask for approval. */
function refuseMisspeltHints({ annotations = {} }: Tool, builder: EntryBuilder): void {
  for (const key of Object.keys(annotations)) {
    const meant = nearest(key, HINTS, 2) ?? nearest(`${key}Hint`, HINTS, 2);
    if (meant && meant !== key)
      throw builder.invalid(`has the unknown annotation ${quote(key)}`, `Did you mean ${quote(meant)}?`);
  }
}

/** Whether a tool says that running it twice does no harm. */
export function isRepeatable({ annotations }: { name: string; annotations?: unknown }): boolean {
  const { readOnlyHint, idempotentHint } = objectOr(annotations);
  return readOnlyHint === true || idempotentHint === true;
}

function mirroredOf(input: CompiledSchema, builder: EntryBuilder): MirroredParam[] {
  const { params: mirrored, problem } = mirroredParams(input.json);
  if (problem)
    throw builder.invalid(
      `is invalid: ${problem}`,
      'Mirror only top-level or nested properties that are strings, integers or booleans, each under its own name.',
    );
  const secret = mirrored.find((param) => param.secret);
  if (secret)
    throw builder.invalid(
      `mirrors the secret parameter "${secret.path.join('.')}" into a header`,
      'Remove the header mark: proxies log headers.',
    );
  const manyTyped = mirrored.find((param) => param.hasTypeList);
  if (manyTyped)
    throw builder.invalid(
      `mirrors "${manyTyped.path.join('.')}", which has several types, into a header, so clients would drop the tool`,
      'Give it one type. For a value that may be missing, make it optional instead of nullable.',
    );
  return mirrored;
}

export function toolEntry(definition: ToolDefinition, options: EntryOptions): ToolEntry {
  const builder = new EntryBuilder('tool', definition, options);
  const input = builder.compileSchema(definition.inputSchema ?? NO_ARGUMENTS, 'input');
  if (input.json.type !== 'object')
    throw builder.invalid(
      'has an input schema that is not of the type object',
      'Make it one object, such as z.object({ … }) or { type: "object", properties }. Put a union under a property.',
    );
  const output =
    definition.outputSchema === undefined ? undefined : builder.compileSchema(definition.outputSchema, 'output');
  const item = builder.check(tool, {
    ...builder.listed,
    ...linkFields(definition, builder),
    inputSchema: input.json,
    outputSchema: output?.json,
    execution: definition.task && { taskSupport: definition.task },
  });
  refuseMisspeltHints(item, builder);
  if (definition.mimeType !== undefined && !isMimeType(definition.mimeType))
    throw builder.invalid(`has ${quote(definition.mimeType)} as its MIME type`, 'Write one like application/pdf.');
  if (!TOOL_NAME.test(item.name)) {
    throw builder.invalid(
      'has a name that hosts refuse',
      'Use 1 to 128 letters, digits, "_", "-" or "."; on a method, set one with @name.',
    );
  }
  const legacyIssue = tool.fields.inputSchema.at(NEWEST_LEGACY).check(input.json);
  if (legacyIssue) {
    // One such tool makes a legacy client refuse the whole list.
    throw builder.invalid(
      `cannot be listed to legacy clients: ${s.describeIssue(legacyIssue, 'inputSchema')}`,
      'Write {} for true and {"not": {}} for false.',
    );
  }

  return {
    ...builder.entry(definition, item, input, isRepeatable(definition)),
    output,
    mirrored: mirroredOf(input, builder),
  };
}

/** The official clients keep one validator for each `$id`, so they would check one tool's results by another's schema. */
export function requireOwnSchemaId({ label, output }: ToolEntry, tools: ReadonlyMap<string, ToolEntry>): void {
  const id = output?.json.$id;
  if (typeof id !== 'string') return;
  for (const other of tools.values())
    if (other.output?.json.$id === id && !isDeepStrictEqual(other.output.json, output?.json))
      throw usageError(
        'definition.invalid',
        `The ${label} and the ${other.label} have different output schemas with the same $id, ${quote(id)}.`,
        'Give each its own $id, or none.',
      );
}

const requiredOf = ({ required }: JsonObject): unknown[] => (Array.isArray(required) ? required : []);

export function resourceEntry(definition: ResourceDefinition, options: EntryOptions): ResourceEntry {
  const builder = new EntryBuilder('resource', definition, options);
  const { uri } = definition;
  const declared = definition.inputSchema && builder.compileSchema(definition.inputSchema, 'input');
  let template: UriTemplate | undefined;
  try {
    template = isUriTemplate(uri) ? new UriTemplate(uri, declared && parametersIn(declared.json)) : undefined;
  } catch (error) {
    throw builder.invalid(
      `has a URI template that cannot be matched: ${messageOf(error)}`,
      'Write it like notes://{folder}/{+path}{?version}.',
    );
  }
  if (template ? !/^[a-z][a-z\d+.-]*:/i.test(uri) : !parseUrl(uri) || /\s/.test(uri)) {
    throw builder.invalid(`has "${uri}" as its URI`, 'Give it a scheme and no spaces, as in notes://readme.');
  }

  const variables = template?.variables ?? [];
  const asStrings = {
    type: 'object',
    properties: Object.fromEntries(variables.map((name) => [name, { type: 'string' }])),
  };
  const input = declared ?? builder.compileSchema(template ? asStrings : NO_ARGUMENTS, 'input');
  const unfilled = requiredOf(input.json).find((name) => !variables.includes(String(name)));
  if (unfilled)
    throw builder.invalid(
      `needs "${unfilled}", which its URI does not supply`,
      `Add {${unfilled}} to the URI, or make it optional.`,
    );
  const unused = variables.find(
    (name) => input.json.additionalProperties === false && !(name in propertiesOf(input.json)),
  );
  if (unused) throw builder.invalid(`takes no parameter for {${unused}}`, `Add a parameter named ${unused}.`);

  const listed = { ...builder.listed, ...pageFields(definition, builder) };
  const item = template
    ? builder.check(resourceTemplate, { uriTemplate: uri, ...listed })
    : builder.check(resource, { uri, ...listed });
  const lastModified = item.annotations?.lastModified;
  if (lastModified !== undefined && !isTimestamp(lastModified))
    throw builder.invalid(
      `has ${quote(lastModified)} as its lastModified, so clients would refuse the whole list`,
      'Write a time with a zone, like 2026-01-31T09:30:00Z.',
    );
  return { ...builder.entry(definition, item, input), template, isUnlisted: options.isUnlisted };
}

export function promptEntry(definition: PromptDefinition, options: EntryOptions): PromptEntry {
  const builder = new EntryBuilder('prompt', definition, options);
  const input = builder.compileSchema(definition.inputSchema ?? NO_ARGUMENTS, 'input');
  const args = Object.entries(propertiesOf(input.json)).map(([name, schema]) => {
    const { title, description } = objectOr(schema);
    return { name, title, description, required: requiredOf(input.json).includes(name) };
  });
  return builder.entry(definition, builder.check(prompt, { ...builder.listed, arguments: args }), input);
}

/** A webhook belongs to a caller, so a server that cannot identify callers offers none. */
export function eventEntry(event: EventDefinition, options: EntryOptions, hasCallers: boolean): EventEntry {
  const builder = new EntryBuilder('event type', event, options);
  const { name, timeoutMs, auth, scopes, match, delivery: modes = DELIVERY_MODES } = event;
  if (match !== undefined && typeof match !== 'function')
    throw builder.invalid('has a match that is not a function', 'Write match(args, payload, call) { … }.');
  const input = builder.compileSchema(event.inputSchema ?? NO_ARGUMENTS, 'input');
  const payload = builder.compileSchema(event.payloadSchema, 'output');
  const isObjects = (schema: JsonObject): boolean =>
    alternativesOf(schema, schema).every(({ type }) => type === 'object');
  if (input.json.type !== 'object' || !isObjects(payload.json))
    throw builder.invalid(
      `has ${input.json.type === 'object' ? 'a payload that is' : 'arguments that are'} not an object`,
      'Give it an object type, such as { id: string }.',
    );
  if (!match && Object.keys(propertiesOf(input.json)).length > 0)
    throw builder.invalid('takes arguments, but has no match to use them', 'Add match(args, payload, call) { … }.');
  const delivery = DELIVERY_MODES.filter((mode) => modes.includes(mode) && (hasCallers || mode !== 'webhook'));
  if (delivery.length === 0)
    throw builder.invalid(
      'has no delivery mode',
      'Give it poll or push. A webhook needs a server that checks callers.',
    );
  const item = builder.check(eventType, {
    ...builder.listed,
    delivery,
    inputSchema: input.json,
    payloadSchema: payload.json,
  });
  if (!TOOL_NAME.test(item.name))
    throw builder.invalid('has an invalid name', 'Use 1 to 128 letters, digits, "_", "-" or ".", as in order.shipped.');
  const definition = { name, timeoutMs, auth, scopes, run() {} };
  return { ...builder.entry(definition, item, input), event, payload, mirrored: mirroredOf(input, builder) };
}
