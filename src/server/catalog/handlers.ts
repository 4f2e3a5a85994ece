// The methods that list and run a catalog's tools, resources and prompts.

import { andThen, type Eventually } from '../../common/eventually.ts';
import { own } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { didYouMean } from '../../common/suggest.ts';
import { clip, quote } from '../../common/text.ts';
import { Fault } from '../../protocol/faults.ts';
import { checkParamHeaders } from '../../protocol/headers.ts';
import { LIST_NAMES, LISTS, type ListName, type ParamsOf } from '../../protocol/methods.ts';
import { type Complete, complete, type Outcome } from '../../protocol/outcome.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import { choicesOf, propertiesFromText, propertiesOf } from '../../schema/from-text.ts';
import type { Call } from '../dispatch/call.ts';
import { annotatedPromptResult, annotatedToolResult } from '../execution/annotations.ts';
import type { Executor } from '../execution/executor.ts';
import { toPromptResult, toResourceResult, toToolResult } from '../execution/results.ts';
import { invalidOutput } from '../failures.ts';
import { taskMismatch } from '../tasks/support.ts';
import type { Access } from './access.ts';
import type { Catalog } from './catalog.ts';
import type { Entry } from './entries.ts';
import { findResource } from './find-resource.ts';
import { argumentsFrom } from './uri-variables.ts';

export interface Served {
  readonly catalog: Catalog;
  readonly access: Access | undefined;
  readonly executor: Pick<Executor, 'invoke' | 'complete' | 'log'>;
}

export type Handler<Params = never> = (params: Params, call: Call, served: Served) => Eventually<Outcome | undefined>;

const MOST_COMPLETIONS = 100;

function unknown(kind: string, name: string, entries: Map<string, Entry>, call: Call, access?: Access): Fault {
  const known = access?.visible(call.caller, entries) ?? entries;
  return new Fault(
    'badParams',
    `Unknown ${kind} ${quote(name)}. ${didYouMean(name, known.keys()) ?? `List the ${kind}s to see their names.`}`,
  );
}

const list =
  (name: ListName): Handler<{ cursor?: string }> =>
  ({ cursor }, call, { catalog, access }) =>
    (access?.listing(call.caller, catalog, name) ?? catalog.listing(name)).page(cursor, call.client);

/** It comes before all that reads the arguments: authors' middleware, mirrored headers, the cache and confirmation. */
export function correctToolArguments(
  { name, arguments: args }: ParamsOf<'tools/call'>,
  call: Call,
  catalog: Catalog,
): void {
  if (args && catalog.tools.get(name)?.input.correct(args)) call.correctArguments(args);
}

const callTool: Handler<ParamsOf<'tools/call'>> = (params, call, { catalog, access, executor }) => {
  const { name, arguments: args = {} } = params;
  const tool = catalog.tools.get(name);
  if (!tool) return unknown('tool', name, catalog.tools, call, access);
  const denied = access?.refusal(call, [tool]);
  if (denied) return denied;
  const { headers } = call.exchange;
  if (headers && tool.mirrored.length > 0 && hasTrait(call.client.revision, 'mirroredHeaders')) {
    const mismatch = checkParamHeaders(headers, tool.mirrored, args);
    if (mismatch) return mismatch;
  }
  const toOutcome = (value: unknown) =>
    andThen(toToolResult(value, tool, tool.returnType?.remover(executor.log)), (result) =>
      complete(annotatedToolResult(result, tool.definition.contentAnnotations)),
    );
  return taskMismatch(call, tool) ?? executor.invoke({ origin: call, catalog, entry: tool, args, toOutcome });
};

const readResource: Handler<ParamsOf<'resources/read'>> = ({ uri }, call, { catalog, access, executor }) => {
  if (uri.length > limits.uriLength)
    return new Fault('badParams', `The URI is over the limit of ${limits.uriLength} characters.`);
  const missing = new Fault('missingResource', `Resource not found: ${clip(uri)}`, { uri });
  const [resource, variables] = findResource(catalog, uri) ?? [];
  if (!resource || !variables) return missing;
  const denied = access?.refusal(call, [resource]);
  if (denied) return denied;
  const cache = access?.cacheHint(resource) ?? resource.definition.cache;
  const args = argumentsFrom(resource.input.json, variables);
  const toOutcome = (value: unknown): Complete | Fault => {
    const result = toResourceResult(value, uri, resource, resource.returnType?.remover(executor.log));
    return result ? complete(result, cache) : missing;
  };
  return executor.invoke({ origin: call, catalog, entry: resource, args, toOutcome });
};

const getPrompt: Handler<ParamsOf<'prompts/get'>> = (params, call, { catalog, access, executor }) => {
  const { name, arguments: texts = {} } = params;
  const prompt = catalog.prompts.get(name);
  if (!prompt) return unknown('prompt', name, catalog.prompts, call, access);
  const denied = access?.refusal(call, [prompt]);
  if (denied) return denied;
  // Hosts send an optional field that was left blank as an empty string.
  const isBlankOption = ([key, text]: [string, string]): boolean =>
    text === '' && prompt.item.arguments?.find((argument) => argument.name === key)?.required === false;
  const given = Object.fromEntries(Object.entries(texts).filter((argument) => !isBlankOption(argument)));
  const args = propertiesFromText(prompt.input.json, given);
  const toOutcome = (value: unknown): Complete =>
    complete(annotatedPromptResult(toPromptResult(value), prompt.definition.contentAnnotations));
  return executor.invoke({ origin: call, catalog, entry: prompt, args, toOutcome });
};

function completion(values: unknown): Complete {
  if (!Array.isArray(values)) throw invalidOutput('a completer must return an array');
  const first = values.slice(0, MOST_COMPLETIONS).map(String);
  return complete({ completion: { values: first, total: values.length, hasMore: values.length > first.length } });
}

const completeArgument: Handler<ParamsOf<'completion/complete'>> = (
  { ref, argument, context },
  call,
  { catalog, access, executor },
) => {
  const { prompts, resourceTemplates, resources } = catalog;
  const entry =
    ref.type === 'ref/prompt' ? prompts.get(ref.name) : (resourceTemplates.get(ref.uri) ?? resources.get(ref.uri));
  if (!entry)
    return ref.type === 'ref/prompt'
      ? unknown('prompt', ref.name, prompts, call, access)
      : unknown('resource template', ref.uri, resourceTemplates, call, access);
  const denied = access?.refusal(call, [entry]);
  if (denied) return denied;

  const completer = own(entry.definition.complete ?? {}, argument.name);
  if (completer) {
    const args = context?.arguments ?? {};
    executor.complete({ origin: call, catalog, entry, args, toOutcome: completion }, (callContext) =>
      completer(argument.value, args, callContext),
    );
    return undefined;
  }
  const schema = own(propertiesOf(entry.input.json), argument.name);
  if (schema === undefined)
    return new Fault('badParams', `The ${entry.label} has no argument ${quote(argument.name)}.`);
  const choices = choicesOf(entry.input.json, schema).filter((choice) => choice !== null);
  return completion(choices.filter((choice) => String(choice).toLowerCase().startsWith(argument.value.toLowerCase())));
};

export const LIST_HANDLERS = Object.fromEntries(LIST_NAMES.map((name) => [LISTS[name], list(name)]));

/** These can run an author's code. */
export const CALL_HANDLERS: Record<string, Handler> = {
  'tools/call': callTool,
  'resources/read': readResource,
  'prompts/get': getPrompt,
  'completion/complete': completeArgument,
};
