// The checks of a request before its handler runs.

import { isObject } from '../../common/json.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import type { RegisteredMethod } from '../../protocol/extensions.ts';
import { Fault } from '../../protocol/faults.ts';
import { checkHeader, HEADER } from '../../protocol/headers.ts';
import type { Request } from '../../protocol/jsonrpc.ts';
import { METHODS, type Method, registry } from '../../protocol/methods.ts';
import { hasTrait, type Revision } from '../../protocol/revisions.ts';
import { describeIssue } from '../../protocol/shape.ts';
import { requestMeta } from '../../protocol/shapes/base.ts';
import { fromJsonText } from '../../schema/lenient.ts';
import type { Call } from './call.ts';

/** Whether any revision defines it. */
export const isKnownMethod = (name: string): boolean => registry.named(name) !== undefined;

/** The method that a client may send under this name in this revision. */
export const findMethod = (name: string, revision: Revision): RegisteredMethod | undefined =>
  registry.find(name, revision, 'client');

/** For a method that no revision defines, and that a provider serves all the same. */
export const customMethod = (name: string): RegisteredMethod | undefined =>
  isKnownMethod(name) ? undefined : { name, extension: undefined, from: 'client', params: METHODS.ping.params };

export function checkParams(
  method: Pick<Method, 'params'>,
  params: Request['params'],
  revision: Revision,
): Fault | undefined {
  const issue = method.params.at(revision).check(params);
  return issue && new Fault('badParams', `${describeIssue(issue, 'params')}.`);
}

function checkExtension({ name, extension }: RegisteredMethod, { capabilities }: ClientProfile): Fault | undefined {
  if (!extension?.isNegotiated || capabilities.extensions?.[extension.id]) return undefined;
  return new Fault('missingCapability', `${name} needs the extension ${extension.id}.`, {
    requiredCapabilities: { extensions: { [extension.id]: {} } },
  });
}

/** Hosts send `null` for no arguments or for a prompt's optional one, and may leave the arguments as JSON text. */
function correctArguments(call: Call): void {
  const { name } = call.method;
  if (name !== 'tools/call' && name !== 'prompts/get') return;
  const given = call.params.arguments;
  const args = typeof given === 'string' ? fromJsonText(given, 2) : given === null ? {} : given;
  if (!isObject(args)) return;
  const isKept = ([, value]: [string, unknown]): boolean => name === 'tools/call' || value !== null;
  call.correctArguments(Object.fromEntries(Object.entries(args).filter(isKept)));
}

function checkCallParams(call: Call): Fault | undefined {
  const { method, params, client } = call;
  if (!checkParams(method, params, client.revision)) return undefined;
  correctArguments(call);
  return checkParams(method, params, client.revision);
}

export function checkRequest(call: Call): Fault | undefined {
  const { params, method, client, session } = call;
  // A modern request's `_meta` was checked when it was decoded.
  const metaIssue =
    session && params._meta !== undefined ? requestMeta.at(client.revision).check(params._meta) : undefined;
  if (metaIssue) return new Fault('badMeta', `${describeIssue(metaIssue, 'params/_meta')}.`);
  return checkExtension(method, client) ?? checkCallParams(call);
}

export function checkNameHeader({ params, method, client, exchange: { headers } }: Call): Fault | undefined {
  if (!headers || !method.nameParam || !hasTrait(client.revision, 'mirroredHeaders')) return undefined;
  const name = params[method.nameParam];
  return typeof name === 'string' ? checkHeader(headers, HEADER.name, name) : undefined;
}
