// The text of the explorer's rows and detail screens. Control characters in a server's text are escaped here.
import chalk from 'chalk';
import { excerpt } from '../../src/client/errors.ts';
import type { Prompt, Resource, ResourceTemplate, Tool } from '../../src/client/index.ts';
import { formatDuration } from '../../src/common/duration.ts';
import { messageOf, ToolkitError } from '../../src/common/errors.ts';
import { exactJson, isObject, parseExact } from '../../src/common/json.ts';
import { printable } from '../../src/common/text.ts';
import type { CallResult, ExplorerCall } from '../../src/features/explorer/call.ts';
import type { SessionEvent } from '../../src/features/explorer/session.ts';
import type { WireEntry } from '../../src/features/explorer/wire-log.ts';
import type { Callable } from '../../src/features/probe/callables.ts';
import { parseFrame } from '../../src/protocol/jsonrpc.ts';
import { propertiesOf } from '../../src/schema/from-text.ts';
import type { Redactor } from '../../src/secrets/redactor.ts';
import { hintsOf, safe } from '../probe/render-overview.ts';
import { renderPrompt, renderResource, renderToolResult } from '../terminal/render/content.ts';
import { renderError } from '../terminal/render/error.ts';
import { renderStatus } from '../terminal/render/events.ts';
import { renderProgress } from '../terminal/render/live.ts';
import { typeName } from '../terminal/render/signature.ts';

export type Listed = Tool | Prompt | Resource | ResourceTemplate;

const lines = (...parts: (string | false | undefined)[]): string =>
  parts.filter((part) => typeof part === 'string').join('\n');

const prettyJson = (value: unknown): string => printable(exactJson(value, 2));
const clock = (at: Date): string => chalk.dim(at.toTimeString().slice(0, 8));

export function listedDetail(item: Listed, { name, description, schema }: Callable): string {
  const { title, mimeType, outputSchema } = item as Partial<Tool & Resource>;
  const notes = [safe(title), safe(mimeType), ...hintsOf(item as Tool)].filter(Boolean);
  const required: unknown[] = Array.isArray(schema.required) ? schema.required : [];
  const parameters = Object.entries(propertiesOf(schema)).map(([key, property]) => {
    const about = isObject(property) ? safe(property.description, 2_000) : '';
    return `  ${chalk.cyan(safe(key))}${required.includes(key) ? '' : '?'}: ${safe(typeName(property))}  ${chalk.dim(about)}`;
  });
  return lines(
    `${chalk.bold(safe(name))}  ${chalk.dim(notes.join(' · '))}`,
    typeof description === 'string' && printable(description.trim()),
    ...parameters,
    outputSchema && `  → ${safe(typeName(outputSchema))}`,
  );
}

export const listedJson = (item: Listed): string => `\n\n${chalk.dim('As the server lists it:')}\n${prettyJson(item)}`;

function errorText(error: unknown, secrets: Redactor): string {
  if (!(error instanceof ToolkitError)) return printable(secrets.text(messageOf(error)));
  const { message, fix, details } = error;
  return renderError(secrets.json({ message, fix, details }) as ToolkitError);
}

const STATUS_LABELS = {
  running: chalk.yellow('● running'),
  done: chalk.green('✓ done'),
  failed: chalk.red('✗ failed'),
  cancelled: chalk.dim('○ cancelled'),
};

function callTitle({ request: { action }, status, elapsedMs }: ExplorerCall, credentials: Redactor): string {
  const time = status === 'running' ? `${Math.floor(elapsedMs / 1_000)} s` : formatDuration(elapsedMs);
  return `${STATUS_LABELS[status]} ${action.kind} ${chalk.bold(safe(credentials.text(action.name)))} ${chalk.dim(time)}`;
}

const argumentsOf = ({ request: { action } }: ExplorerCall, credentials: Redactor): string =>
  action.kind === 'read' || Object.keys(action.args).length === 0
    ? ''
    : chalk.dim(safe(exactJson(credentials.json(action.args)), 220));

export const callRow = (call: ExplorerCall, credentials: Redactor): string =>
  `${clock(call.at)} ${callTitle(call, credentials)} ${argumentsOf(call, credentials)}`;

const renderResult = ({ kind, json }: CallResult): string =>
  kind === 'call' ? renderToolResult(json) : kind === 'read' ? renderResource(json) : renderPrompt(json);

export function callDetail(call: ExplorerCall, asJson: boolean, secrets: Redactor, credentials: Redactor): string {
  const { isRunning, progress, task, answered, warnings, result, error } = call;
  const output = result && (asJson ? prettyJson(result.json) : renderResult(result));
  const shown = output && credentials.text(output);
  return lines(
    callTitle(call, credentials),
    argumentsOf(call, credentials) || undefined,
    task && `task ${safe(task.taskId)} ${isRunning ? safe(secrets.text(renderStatus(task))) : ''}`,
    ...answered.map(({ message, action, answers }) =>
      chalk.dim(`asked: ${safe(message, 200)} → ${safe(credentials.text(answers?.join(', ') ?? action), 200)}`),
    ),
    isRunning && progress && safe(secrets.text(renderProgress(progress))),
    ...warnings.map((warning) => `${chalk.yellow('warning:')} ${safe(warning, 2_000)}`),
    shown !== output && `${chalk.yellow('warning:')} Secrets in the result were replaced.`,
    '',
    shown === '' ? chalk.dim('The result is empty.') : shown,
    error !== undefined && errorText(error, secrets),
  );
}

const KIND_COLOURS = {
  connected: chalk.green,
  notice: chalk.cyan,
  event: chalk.magenta,
  log: chalk.blue,
  stderr: chalk.dim,
  warning: chalk.yellow,
  error: chalk.red,
};

const eventHead = ({ at, kind }: SessionEvent): string => `${clock(at)} ${KIND_COLOURS[kind](kind.padEnd(9))}`;

export const eventRow = (event: SessionEvent, secrets: Redactor): string =>
  `${eventHead(event)} ${safe(secrets.text(excerpt(event.text, 400)))}`;

export const eventDetail = ({ text, data }: SessionEvent, secrets: Redactor): string =>
  data instanceof ToolkitError
    ? errorText(data, secrets)
    : lines(printable(secrets.text(text)), data !== undefined && prettyJson(secrets.json(data)));

const ARROWS = { sent: '→', request: '→', received: '←', response: '←', stderr: '!' };

/** A redacted frame: parsed if it is valid JSON-RPC, and as text otherwise. */
function contentOf(frame: string, secrets: Redactor): unknown {
  const isValid = [parseFrame(frame)].flat().every(({ kind }) => kind !== 'malformed');
  return isValid ? secrets.json(parseExact(frame)) : secrets.text(frame);
}

/** A one-line summary, with the id and method first. */
function summarize(content: unknown): string {
  if (!isObject(content)) return typeof content === 'string' ? content : exactJson(content);
  const { id, method, params, result, error } = content;
  const body = params ?? result ?? error ?? {};
  const shown = exactJson(isObject(body) ? { ...body, _meta: undefined } : body);
  return `${id === undefined ? '' : `#${id} `}${method ?? (error ? 'error' : 'result')} ${shown === '{}' ? '' : shown}`;
}

export function wireRow({ at, event }: WireEntry, secrets: Redactor): string {
  const arrow = ARROWS[event.kind];
  const head = `${chalk.dim(`${(at / 1_000).toFixed(3).padStart(8)} s`)} ${(arrow === '→' ? chalk.cyan : chalk.green)(arrow)}`;
  if ('frame' in event) return `${head} ${safe(summarize(contentOf(event.frame, secrets)).slice(0, 400))}`;
  if (event.kind === 'request') return `${head} ${chalk.dim(`${event.method} ${safe(secrets.text(event.url))}`)}`;
  return `${head} ${chalk.dim(event.kind === 'response' ? `HTTP ${event.status}` : '')}`;
}

export function wireDetail({ event }: WireEntry, secrets: Redactor): string {
  if ('frame' in event) {
    const content = contentOf(event.frame, secrets);
    return typeof content === 'string' ? printable(content) : prettyJson(content);
  }
  const headers = Object.entries('headers' in event ? (secrets.json(event.headers) as object) : {});
  return printable(headers.map(([name, value]) => `${name}: ${value}`).join('\n'));
}
