import { formatDuration } from '../common/duration.ts';
import { messageOf, ToolkitError } from '../common/errors.ts';
import { mediaTypeOf } from '../common/network.ts';
import { oneLine, shellWord, withFullStop } from '../common/text.ts';
import type { RpcError } from '../protocol/shapes/base.ts';
import { CONNECTION_LOST, type Delivery, type Remedy } from '../transport/transport.ts';

/** The start of a server's text. It never ends inside a word, since half a secret could not be redacted. */
export const excerpt = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length + 1).replace(/[!#-~]*.$/s, '')}…` : text;

const RPC_FIXES: Record<number, string> = {
  [-32601]: 'The server does not offer this. Probe it with no other option to see what it does.',
  [-32602]: 'Check the name and the arguments against what the server lists.',
  [-32002]: 'Check the URI against what the server lists.',
  [-32020]: 'A header did not match the body. Check whether a proxy drops or changes Mcp-* headers.',
  [-32021]: 'The server needs a capability that this client did not declare. For roots, give --root.',
  [-32023]: 'Check the name against what the server lists.',
  [-32024]: 'Check that you are signed in, as someone who may use this.',
  [-32025]: 'End what you no longer need, or try again later.',
  [-32026]: 'Check the request against what the server lists.',
  [-32027]: 'Check that the server may and can reach the callback URL, and trusts its certificate.',
};

function rpcFix(method: string, { code, message }: RpcError): string {
  if (method.startsWith('tasks/') && code === -32602)
    return 'Check the id. A task expires, and may be visible only to the caller or session that started it.';
  if (method === 'initialize' && /version/i.test(message))
    return 'Offer an older revision, as in --protocol 2025-03-26. The server should have answered with its own.';
  if (message.startsWith("The proxy's policy withholds"))
    return "See what has changed with mcprig pin --check on the proxy's server. If you trust it, pin again.";
  return RPC_FIXES[code] ?? "The server's own log should say more.";
}

/** The server answered with a JSON-RPC error. */
export class RemoteError extends ToolkitError {
  readonly rpc: RpcError;
  /** The HTTP status that came with it. */
  readonly status: number | undefined;

  constructor(method: string, rpc: RpcError, status?: number) {
    super({
      code: 'server.refused',
      blame: 'peer',
      message: `The server refused ${method}: ${excerpt(rpc.message, 2_000)} (${rpc.code})`,
      fix: rpcFix(method, rpc),
      details: { rpc, status },
    });
    this.rpc = rpc;
    this.status = status;
  }
}

/** Statuses that come from auth, proxies and overload, and so say nothing about the server's protocol. */
export const isGatewayStatus = (status: number): boolean =>
  [401, 403, 407, 408, 421, 429].includes(status) || status >= 500;

function httpFix(method: string, { status, headers }: Delivery, isPage: boolean): string {
  if (status === 401) return `Send a token that the server takes, as in: -H 'Authorization: Bearer \${TOKEN}'`;
  if (isPage && status < 500) {
    const sender = headers.server ? ` from ${oneLine(String(headers.server))}` : '';
    return `A web page${sender} answered, not an MCP server. Check the path, and any proxy or bot filter in front.`;
  }
  if (status === 403 || status === 421)
    return "Check your credentials, and that the server's allow-list has the host name that you used.";
  if (status === 407) return 'Put the credentials for the proxy in its URL.';
  if (status === 429) {
    const wait = oneLine(String(headers['retry-after'] ?? ''));
    return wait ? `Try again after ${wait}${/^\d+$/.test(wait) ? ' s' : ''}.` : 'Try again later.';
  }
  if (status >= 500)
    return `Try again, and check the server's log.${method === 'server/discover' ? ' If only this request fails, use --era legacy.' : ''}`;
  return 'Check the path: most servers answer at /mcp, and older ones at /sse.';
}

/** HTTP answered, but not with a reply to the request. */
export class HttpError extends ToolkitError {
  readonly status: number;
  readonly signIn: Remedy['signIn'];

  constructor(method: string, delivery: Delivery, rpc?: RpcError) {
    const { status, headers, body = '' } = delivery;
    const isPage = mediaTypeOf(headers['content-type']) === 'text/html' || body.trimStart().startsWith('<');
    const detail = rpc?.message ?? (isPage ? (/<title>([^<]*)/i.exec(body)?.[1] ?? 'an HTML page') : body);
    const needsSignIn = status === 401 || (status === 403 && headers['www-authenticate'] !== undefined);
    super({
      code: needsSignIn ? 'auth.required' : 'http.status',
      blame: needsSignIn ? 'sign-in' : 'unreachable',
      message: `The server answered ${method} with HTTP ${status}${status < 300 ? ' but no reply' : ''}${detail.trim() ? `: ${oneLine(excerpt(detail.trim(), 300))}` : '.'}`,
      fix: delivery.remedy?.fix ?? httpFix(method, delivery, isPage),
      details: { status, rpc },
    });
    this.signIn = delivery.remedy?.signIn;
    this.status = status;
  }
}

export const TIMED_OUT = 'server.timed-out';

export const timedOut = (
  method: string,
  ms: number,
  isTotal: boolean,
  details: Record<string, unknown>,
): ToolkitError =>
  new ToolkitError({
    code: TIMED_OUT,
    blame: 'unreachable',
    message: `The server did not ${isTotal ? 'finish' : 'answer'} ${method} within ${formatDuration(ms)}.`,
    fix: /^content-length:/i.test(String(details.stdout))
      ? 'It frames messages with Content-Length headers. MCP wants one JSON value a line.'
      : `Allow more time with ${isTotal ? '--max-time' : '--timeout'}, or watch the wire with --trace.`,
    details,
  });

export const streamEnded = (method: string): ToolkitError =>
  new ToolkitError({
    code: CONNECTION_LOST,
    blame: 'unreachable',
    message: `The server's stream ended before it answered ${method}.`,
    fix: "Check the server's log, and the idle timeout of any proxy.",
  });

/** The request was accepted but not answered, or failed midway. 501 and 503 mean that it was not run. */
const leavesOutcomeUnknown = (status: number): boolean =>
  status < 300 || (status >= 500 && status !== 501 && status !== 503);

/** Whether a request that failed like this may have been carried out all the same. */
export const mayHaveRun = (error: unknown): error is ToolkitError =>
  hasCode(error, CONNECTION_LOST) ||
  hasCode(error, 'server.stream-closed') ||
  (error instanceof HttpError && leavesOutcomeUnknown(error.status));

/** Many servers answer an unknown session with 400 where the specification says 404. */
export const isSessionLost = (error: unknown): boolean =>
  statusOf(error) === 404 || (statusOf(error) === 400 && /session/i.test(messageOf(error)));

/** Whether a retry may succeed. 409 means that the server thinks our last stream is still open. */
export function isTransient(error: unknown): boolean {
  const status = error instanceof HttpError ? error.status : 0;
  return (
    [408, 409, 429].includes(status) ||
    status >= 500 ||
    [CONNECTION_LOST, 'http.unreachable', TIMED_OUT].some((code) => hasCode(error, code))
  );
}

/** The same failure, with instructions for resuming the task that it leaves running. */
export const stillRunning = (taskId: string, cause: ToolkitError): ToolkitError =>
  new ToolkitError({
    code: cause.code,
    blame: cause.blame,
    message: cause.message,
    fix: `${cause.fix}\nThe task was left running. Go on with --task ${shellWord(taskId)} in place of a new call.`,
    details: { ...cause.details, taskId },
    cause,
  });

export const outcomeUnknown = (tool: string, cause: ToolkitError): ToolkitError =>
  new ToolkitError({
    code: 'call.outcome-unknown',
    blame: 'unreachable',
    message: `${withFullStop(cause.message)} The outcome is unknown: ${tool} may or may not have run.`,
    fix: 'Check its effects before you call it again. With --resend, such a call is sent once more.',
    cause,
  });

export const badReply = (method: string, problem: string, result?: unknown): ToolkitError =>
  new ToolkitError({
    code: 'server.bad-reply',
    blame: 'peer',
    message: `The server's reply to ${method} is not valid: ${problem.replace(/\.$/, '')}.`,
    fix: 'This is a fault in the server. See the reply with --trace.',
    details: result === undefined ? undefined : { result },
  });

export const hasCode = (error: unknown, code: string): error is ToolkitError =>
  error instanceof ToolkitError && error.code === code;

export const statusOf = (error: unknown): number | undefined =>
  error instanceof HttpError || error instanceof RemoteError ? error.status : undefined;
