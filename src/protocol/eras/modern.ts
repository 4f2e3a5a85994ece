import { isObject, type JsonObject, stringify } from '../../common/json.ts';
import { quote, textOf } from '../../common/text.ts';
import { Fault, type FaultCodes } from '../faults.ts';
import { checkHeader, HEADER, type Headers } from '../headers.ts';
import type { Request } from '../jsonrpc.ts';
import { type CacheHint, commonTaskFields, type TaskState } from '../outcome.ts';
import { isRevisionOf, MODERN, type Revision } from '../revisions.ts';
import { describeIssue } from '../shape.ts';
import { META, type RequestMeta, type RpcError, requestMeta } from '../shapes/base.ts';
import type { ClientProfile, EraAdapter } from './adapter.ts';

const faults = {
  parse: { code: -32700, status: 400 },
  invalidRequest: { code: -32600, status: 400 },
  tooLarge: { code: -32600, status: 413 },
  unknownMethod: { code: -32601, status: 404 },
  badMeta: { code: -32602, status: 400 },
  badParams: { code: -32602, status: 200 },
  missingResource: { code: -32602, status: 200 },
  headerMismatch: { code: -32020, status: 400 },
  missingCapability: { code: -32021, status: 400 },
  unsupportedVersion: { code: -32022, status: 400 },
  unknownSession: { code: -32600, status: 404 },
  unauthenticated: { code: -32600, status: 401 },
  forbidden: { code: -32600, status: 403 },
  unavailable: { code: -32603, status: 503 },
  internal: { code: -32603, status: 200 },
} satisfies FaultCodes;

const STALE_AND_PRIVATE: CacheHint = { ttlMs: 0, cacheScope: 'private' };

const taskFields = (task: TaskState): JsonObject => ({
  ...commonTaskFields(task),
  ttlMs: task.ttlMs,
  pollIntervalMs: task.pollMs,
});

export const modern: EraAdapter = {
  faults,

  resultWriter(server) {
    const identity = { [META.serverInfo]: server };
    const ending = `"resultType":"complete","_meta":${stringify(identity)}}`;
    return (method, { kind, result, cache = STALE_AND_PRIVATE }) => {
      const hinted = method.cacheable && kind === 'complete' ? { ...result, ...cache } : result;
      if (result._meta || result.resultType || kind !== 'complete')
        return [
          stringify({ ...hinted, resultType: kind, _meta: { ...(result._meta as JsonObject), ...identity } }),
          '',
        ];
      // Nearly every result ends the same way, so that ending is serialised once.
      const json = stringify(hinted);
      return [json.slice(0, -1), json === '{}' ? ending : `,${ending}`];
    };
  },

  tasks: {
    notification: 'notifications/tasks',
    created: (task) => ({ kind: 'task', result: taskFields(task) }),
    state: (task, details) => ({ ...taskFields(task), ...details() }),
    cancelled: () => ({ kind: 'complete', result: {} }),
  },

  requestMeta: (client) => ({
    [META.protocolVersion]: client.revision,
    [META.clientCapabilities]: client.capabilities,
    [META.clientInfo]: client.info,
    [META.logLevel]: client.logLevel,
  }),
};

/** A message's own `_meta` decides whether it is modern, whatever its method and whatever came before it. */
export const hasModernMeta = ({ params }: { params?: unknown }): boolean => {
  const meta = isObject(params) && params._meta;
  return isObject(meta) && (meta[META.protocolVersion] !== undefined || meta[META.clientCapabilities] !== undefined);
};

export function unsupportedVersion(requested: string, served: readonly Revision[]): Fault {
  // A legacy revision needs `initialize` first, so offering the requested one again would make the client loop.
  const supported = served.filter((revision) => revision !== requested);
  const message = `Protocol version ${quote(requested)} is not supported here. Use ${supported.join(', ')}.`;
  return new Fault('unsupportedVersion', message, { supported, requested });
}

/** Reads the client's profile from the request alone. The order of the checks is part of the protocol. */
export function decodeModern(
  request: Request,
  headers: Headers | undefined,
  served: readonly Revision[],
): ClientProfile | Fault {
  const issue = requestMeta.at(MODERN).check(request.params._meta ?? {});
  if (issue) return new Fault('badMeta', `${describeIssue(issue, 'params/_meta')}.`);
  const meta = request.params._meta as RequestMeta;
  const revision = meta[META.protocolVersion] ?? '';

  const versionMismatch = headers && checkExactHeader(headers, HEADER.version, revision);
  if (versionMismatch) return versionMismatch;
  if (!isRevisionOf('modern', revision)) return unsupportedVersion(revision, served);
  const methodMismatch = headers && checkExactHeader(headers, HEADER.method, request.method);
  if (methodMismatch) return methodMismatch;

  return {
    revision,
    capabilities: meta[META.clientCapabilities] ?? {},
    info: meta[META.clientInfo],
    logLevel: meta[META.logLevel],
  };
}

// These two headers have no base64 form.
const checkExactHeader = (headers: Headers, name: string, value: string): Fault | undefined =>
  headers[name] === value ? undefined : checkHeader(headers, name, headers[name] === undefined ? value : undefined);

/** Whether only a modern server can have sent this error. */
export const isModernError = ({ code }: RpcError): boolean =>
  [faults.headerMismatch, faults.missingCapability, faults.unsupportedVersion].some((fault) => fault.code === code);

/** The versions that a server offers in place of the one that it refused. */
export function offeredVersions({ code, data }: RpcError): string[] | undefined {
  if (code !== faults.unsupportedVersion.code) return undefined;
  return isObject(data) && Array.isArray(data.supported) ? data.supported.map(textOf) : [];
}

export const serverInfoOf = ({ _meta }: JsonObject): unknown => (isObject(_meta) ? _meta[META.serverInfo] : undefined);
