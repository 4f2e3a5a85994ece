// What each method does. A handler returns its outcome, or nothing if it will finish the call itself.
import { andThen, type Eventually } from '../../common/eventually.ts';
import { own } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { didYouMean } from '../../common/suggest.ts';
import { clip, quote } from '../../common/text.ts';
import { Fault } from '../../protocol/faults.ts';
import { checkParamHeaders } from '../../protocol/headers.ts';
import type { ListName, ParamsOf, RequestName } from '../../protocol/methods.ts';
import { type Complete, complete, type Outcome } from '../../protocol/outcome.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import { choicesOf, propertiesFromText, propertiesOf } from '../../schema/from-text.ts';
import { invalidOutput } from '../catalog/contract.ts';
import type { Entry } from '../catalog/entries.ts';
import { findResource } from '../catalog/find-resource.ts';
import { invoke } from '../execution/invoke.ts';
import { Job } from '../execution/job.ts';
import { presentPrompt, presentResource, presentTool } from '../execution/results.ts';
import { listen } from '../subscriptions/listen.ts';
import type { Call } from './call.ts';

export type Handler<Params = never> = (params: Params, call: Call) => Eventually<Outcome | undefined>;

const MOST_COMPLETIONS = 100;

function unknown(kind: string, name: string, entries: Map<string, Entry>, { server, caller }: Call): Fault {
  const known = server.access?.visible(caller, entries) ?? entries;
  return new Fault(
    'badParams',
    `Unknown ${kind} ${quote(name)}. ${didYouMean(name, known.keys()) ?? `List the ${kind}s to see their names.`}`,
  );
}

const list =
  (name: ListName): Handler<{ cursor?: string }> =>
  ({ cursor }, call) =>
    (call.server.access?.listing(call, name) ?? call.catalog.listing(name)).page(cursor, call.client);

const callTool: Handler<ParamsOf<'tools/call'>> = ({ name, arguments: args = {} }, call) => {
  const tool = call.catalog.tools.get(name);
  if (!tool) return unknown('tool', name, call.catalog.tools, call);
  const barred = call.server.access?.refusal(call, [tool]);
  if (barred) return barred;
  const { headers } = call.exchange;
  if (headers && tool.mirrored.length > 0 && hasTrait(call.client.revision, 'mirroredHeaders')) {
    const mismatch = checkParamHeaders(headers, tool.mirrored, args);
    if (mismatch) return mismatch;
  }
  return (
    call.server.tasks.mismatch(call, tool) ??
    invoke(call, tool, args, (value) => andThen(presentTool(value, tool), complete))
  );
};

const readResource: Handler<ParamsOf<'resources/read'>> = ({ uri }, call) => {
  if (uri.length > limits.uriLength)
    return new Fault('badParams', `The URI is over the limit of ${limits.uriLength} characters.`);
  const missing = new Fault('missingResource', `Resource not found: ${clip(uri)}`, { uri });
  const [resource, variables] = findResource(call.catalog, uri) ?? [];
  if (!resource || !variables) return missing;
  const { access } = call.server;
  const barred = access?.refusal(call, [resource]);
  if (barred) return barred;
  const cache = access?.cacheHint(resource) ?? resource.definition.cache;
  return invoke(call, resource, propertiesFromText(resource.input.json, variables), (value) => {
    const result = presentResource(value, uri, resource);
    return result ? complete(result, cache) : missing;
  });
};

const getPrompt: Handler<ParamsOf<'prompts/get'>> = ({ name, arguments: texts = {} }, call) => {
  const prompt = call.catalog.prompts.get(name);
  if (!prompt) return unknown('prompt', name, call.catalog.prompts, call);
  const barred = call.server.access?.refusal(call, [prompt]);
  if (barred) return barred;
  // Hosts send an optional field that was left blank as an empty string.
  const isBlankOption = ([key, text]: [string, string]): boolean =>
    text === '' && prompt.item.arguments?.find((argument) => argument.name === key)?.required === false;
  const given = Object.fromEntries(Object.entries(texts).filter((argument) => !isBlankOption(argument)));
  return invoke(call, prompt, propertiesFromText(prompt.input.json, given), (value) => complete(presentPrompt(value)));
};

function completion(values: unknown): Complete {
  if (!Array.isArray(values)) throw invalidOutput('a completer must return an array');
  const first = values.slice(0, MOST_COMPLETIONS).map(String);
  return complete({ completion: { values: first, total: values.length, hasMore: values.length > first.length } });
}

const completeArgument: Handler<ParamsOf<'completion/complete'>> = ({ ref, argument, context }, call) => {
  const { prompts, resourceTemplates, resources } = call.catalog;
  const entry =
    ref.type === 'ref/prompt' ? prompts.get(ref.name) : (resourceTemplates.get(ref.uri) ?? resources.get(ref.uri));
  if (!entry)
    return ref.type === 'ref/prompt'
      ? unknown('prompt', ref.name, prompts, call)
      : unknown('resource template', ref.uri, resourceTemplates, call);
  const barred = call.server.access?.refusal(call, [entry]);
  if (barred) return barred;

  const completer = own(entry.definition.complete ?? {}, argument.name);
  if (completer) {
    new Job(call, entry, (run) => completer(argument.value, context?.arguments ?? {}, run.context), completion).start();
    return undefined;
  }
  const schema = own(propertiesOf(entry.input.json), argument.name);
  if (schema === undefined)
    return new Fault('badParams', `The ${entry.label} has no argument ${quote(argument.name)}.`);
  const choices = choicesOf(entry.input.json, schema).filter((choice) => choice !== null);
  return completion(choices.filter((choice) => String(choice).toLowerCase().startsWith(argument.value.toLowerCase())));
};

export const HANDLERS: { [M in RequestName]?: Handler<ParamsOf<M>> } = {
  'server/discover': (_params, { server, caller }) =>
    complete(
      { supportedVersions: server.revisions, ...server.greeting(caller) },
      { ttlMs: 0, cacheScope: server.access ? 'private' : 'public' },
    ),
  'tools/list': list('tools'),
  'tools/call': callTool,
  'resources/list': list('resources'),
  'resources/templates/list': list('resourceTemplates'),
  'resources/read': readResource,
  'prompts/list': list('prompts'),
  'prompts/get': getPrompt,
  'completion/complete': completeArgument,
  'subscriptions/listen': listen,
};
