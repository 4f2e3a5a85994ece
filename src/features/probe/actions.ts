import { signInError } from '../../auth/errors.ts';
import { RemoteError } from '../../client/errors.ts';
import { listedFile, verified } from '../../client/features/skills.ts';
import type { Client, PromptResult, RequestOptions, Tool, ToolResult } from '../../client/index.ts';
import { messageOf, ToolkitError, usageError } from '../../common/errors.ts';
import { isObject, type JsonObject } from '../../common/json.ts';
import { didYouMean } from '../../common/suggest.ts';
import { quote } from '../../common/text.ts';
import { LISTS, offers } from '../../protocol/methods.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import { describeIssue } from '../../protocol/shape.ts';
import { compileExactValidator } from '../../schema/exact-validator.ts';
import type { Validator } from '../../schema/validator.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { type GivenArguments, learnSecrets, typeArguments } from './arguments.ts';
import { asTexts, callablePrompt, schemaOf } from './callables.ts';
import { tolerantList } from './overview.ts';

export interface ActionOptions extends RequestOptions {
  warn(message: string): void;
  /** Is given the secrets among the arguments before they are sent. */
  secrets: Redactor;
  /** How to sign in for what a list may hide, if the sign-in lacks scopes. */
  missingScopesFix?(): Promise<string | undefined>;
}

const unknownName = (kind: string, name: string, fix: string): ToolkitError =>
  usageError(`probe.unknown-${kind.replace(' ', '-')}`, `The server has no ${kind} ${quote(name)}.`, fix);

/** A name that the server does not list is never sent. */
export async function findListed<Item extends { name: string }>(
  kind: string,
  name: string,
  items: Item[],
  options: ActionOptions,
): Promise<Item> {
  const item = items.find((candidate) => candidate.name === name);
  if (item) return item;
  const names = items.map((candidate) => candidate.name);
  const similar = didYouMean(name, names);
  const signIn = await options.missingScopesFix?.();
  if (signIn && !similar) throw signInError('required', `The server lists no ${kind} ${quote(name)}.`, signIn);
  const fix =
    [similar, signIn].filter(Boolean).join('\n') ||
    `Probe the server with no other option to see its ${kind}s. A protected one lists only what your sign-in allows.`;
  throw unknownName(kind, name, fix);
}

const NAMED = {
  tools: { kind: 'tool', flag: '--call' },
  prompts: { kind: 'prompt', flag: '--prompt' },
  events: { kind: 'event type', flag: '--event' },
};

/** As `findListed`, but for a name that another list has, it gives that list's flag. */
export async function findNamed<Item extends { name: string }>(
  client: Client,
  list: keyof typeof NAMED,
  name: string,
  items: Item[],
  options: ActionOptions,
): Promise<Item> {
  const { kind } = NAMED[list];
  const hasName = (item: { name: string }): boolean => item.name === name;
  for (const other of items.some(hasName) ? [] : (['tools', 'prompts', 'events'] as const)) {
    if (other === list || !offers(client.capabilities, LISTS[other])) continue;
    if ((await tolerantList(client, other, options).catch(() => [])).some(hasName))
      throw unknownName(kind, name, `That is one of its ${NAMED[other].kind}s. Use ${NAMED[other].flag}.`);
  }
  return findListed(kind, name, items, options);
}

/**
 * Returns a function that says why a result breaks the tool's output schema, if it does. The official clients refuse
 * such a result.
 */
export function outputChecker(
  client: Client,
  { outputSchema }: Tool,
  warn: ActionOptions['warn'],
): (result: ToolResult) => string | undefined {
  if (!isObject(outputSchema) || !hasTrait(client.protocolVersion, 'structuredOutput')) return () => undefined;
  let validate: Validator | undefined;
  try {
    validate = compileExactValidator(outputSchema);
  } catch (error) {
    warn(`The result was not checked, because the tool's output schema ${messageOf(error)}.`);
  }
  return ({ isError, structuredContent }) => {
    if (isError) return undefined;
    const issue = structuredContent === undefined ? undefined : validate?.(structuredContent);
    const problem =
      structuredContent === undefined
        ? 'it has no structuredContent'
        : issue && describeIssue(issue, 'structuredContent');
    return problem && `The result breaks the tool's output schema: ${problem}.`;
  };
}

export async function prepareCall(
  client: Client,
  name: string,
  given: GivenArguments,
  options: ActionOptions,
): Promise<{ tool: Tool; args: JsonObject }> {
  const tool = await findNamed(client, 'tools', name, await tolerantList(client, 'tools', options), options);
  const args = typeArguments(schemaOf(tool), given, options.warn);
  learnSecrets(args, tool.inputSchema, options.secrets);
  return { tool, args };
}

/** A result that breaks the tool's output schema is still shown, but counts as a failure. */
export async function callTool(
  client: Client,
  name: string,
  given: GivenArguments,
  options: ActionOptions,
): Promise<{ result: ToolResult; failed: boolean }> {
  const { tool, args } = await prepareCall(client, name, given, options);
  const result = await client.callTool(name, args, options);
  const problem = outputChecker(client, tool, options.warn)(result);
  if (problem) options.warn(problem);
  return { result, failed: result.isError === true || problem !== undefined };
}

export async function getPrompt(
  client: Client,
  name: string,
  given: GivenArguments,
  options: ActionOptions,
): Promise<PromptResult> {
  const prompt = await findNamed(client, 'prompts', name, await tolerantList(client, 'prompts', options), options);
  const { schema } = callablePrompt(prompt);
  const args = { ...typeArguments(schema, given, options.warn), ...given.texts };
  learnSecrets(args, schema, options.secrets);
  return client.getPrompt(name, asTexts(args), options);
}

/**
 * A server may serve URIs that it does not list, so a similar one is suggested only after it refuses.
 * A file of a listed skill must be what that skill's manifest says.
 */
export async function readResource(
  client: Client,
  uri: string,
  options: ActionOptions,
): ReturnType<Client['readResource']> {
  const result = await client.readResource(uri, options).catch(async (error) => {
    if (!(error instanceof RemoteError) || ![-32602, -32002].includes(error.rpc.code)) throw error;
    const listed = await tolerantList(client, 'resources', options).catch(() => []);
    const others = listed.map((resource) => resource.uri).filter((other) => other !== uri);
    const fix = didYouMean(uri, others);
    const { code, blame, message, details } = error;
    throw fix ? new ToolkitError({ code, blame, message, details, fix }) : error;
  });
  for (const skill of await tolerantList(client, 'skills', options))
    if (listedFile(skill, uri)) verified(skill, uri, result.contents);
  return result;
}
