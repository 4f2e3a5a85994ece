// The names that the OpenTelemetry semantic conventions give to MCP's operations.
import type { JsonObject } from '../common/json.ts';
import { clip } from '../common/text.ts';
import type { RequestId } from '../protocol/shapes/base.ts';
import type { Redactor } from '../secrets/redactor.ts';
import { digestOf } from '../store/ids.ts';
import type { SpanAttributes, SpanEnd, SpanStart } from './recorder.ts';

const LONGEST_TEXT = 1_000;

export interface ObservedMessage {
  method: string;
  params: JsonObject;
  id: RequestId | undefined;
  /** The tool or prompt. */
  target: string | undefined;
  revision: string | undefined;
  overHttp: boolean;
  session: string | undefined;
}

/** Untrusted text, redacted and shortened for export. */
export const exportable = (text: string, secrets: Redactor): string => clip(secrets.text(text), LONGEST_TEXT);

export function describeMessage(
  { method, params, id, target, revision, overHttp, session }: ObservedMessage,
  secrets: Redactor,
): Pick<SpanStart, 'name'> & SpanAttributes {
  const isToolCall = method === 'tools/call';
  return {
    name: target === undefined ? method : `${method} ${target}`,
    labels: {
      'mcp.method.name': method,
      'mcp.protocol.version': revision,
      [isToolCall ? 'gen_ai.tool.name' : 'gen_ai.prompt.name']: target,
      'gen_ai.operation.name': isToolCall ? 'execute_tool' : undefined,
      'network.transport': overHttp ? 'tcp' : 'pipe',
      'network.protocol.name': overHttp ? 'http' : undefined,
    },
    details: {
      'jsonrpc.request.id': id === undefined ? undefined : clip(String(id)),
      'mcp.resource.uri': typeof params.uri === 'string' ? exportable(params.uri, secrets) : undefined,
      // The id itself would let whoever reads the trace use the session.
      'mcp.session.id': session === undefined ? undefined : digestOf(session),
    },
  };
}

export const addressOf = ({ hostname, port, protocol }: URL): SpanAttributes['labels'] => ({
  'server.address': hostname.replace(/^\[|\]$/g, ''),
  'server.port': Number(port) || (protocol === 'https:' ? 443 : 80),
});

/** For a server span, these codes are the caller's errors and do not mark the span as failed. */
const CALLERS_MISTAKES = [-32700, -32600, -32601, -32602, -32002];

export function rpcSpanEnd(side: 'SERVER' | 'CLIENT', code: number, message: string | undefined): SpanEnd {
  const isFailure = side === 'CLIENT' || !CALLERS_MISTAKES.includes(code);
  return {
    labels: { 'rpc.status_code': String(code) },
    error: isFailure ? { type: String(code), message } : undefined,
  };
}

export const TOOL_ERROR = 'tool_error';
export const CANCELLED = 'cancelled';
