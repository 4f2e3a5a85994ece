// What stands between a known method and its handler.
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import type { RegisteredMethod } from '../../protocol/extensions.ts';
import { Fault } from '../../protocol/faults.ts';
import { checkHeader, HEADER } from '../../protocol/headers.ts';
import type { Request } from '../../protocol/jsonrpc.ts';
import type { Method } from '../../protocol/methods.ts';
import { hasTrait, type Revision } from '../../protocol/revisions.ts';
import { describeIssue } from '../../protocol/shape.ts';
import { requestMeta } from '../../protocol/shapes/base.ts';
import type { Call } from './call.ts';

export function checkParams(
  method: Pick<Method, 'params'>,
  params: Request['params'],
  revision: Revision,
): Fault | undefined {
  const issue = method.params.at(revision).check(params);
  return issue && new Fault('badParams', `${describeIssue(issue, 'params')}.`);
}

function checkExtension({ name, extension }: RegisteredMethod, { capabilities }: ClientProfile): Fault | undefined {
  if (!extension || capabilities.extensions?.[extension]) return undefined;
  return new Fault('missingCapability', `${name} needs the extension ${extension}.`, {
    requiredCapabilities: { extensions: { [extension]: {} } },
  });
}

export function admit({ params, method, client, session, exchange: { headers } }: Call): Fault | undefined {
  // A modern request's `_meta` was checked when it was decoded.
  const metaIssue =
    session && params._meta !== undefined ? requestMeta.at(client.revision).check(params._meta) : undefined;
  if (metaIssue) return new Fault('badMeta', `${describeIssue(metaIssue, 'params/_meta')}.`);
  const fault = checkExtension(method, client) ?? checkParams(method, params, client.revision);
  if (fault || !headers || !method.nameParam || !hasTrait(client.revision, 'mirroredHeaders')) return fault;
  return checkHeader(headers, HEADER.name, String(params[method.nameParam]));
}
