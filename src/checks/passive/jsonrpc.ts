// Frames, envelopes, ids and error codes.
import { dig, isObject } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { LEGACY_ONLY, MODERN_ONLY } from '../../protocol/revisions.ts';
import { broken, skip } from '../check.ts';
import { EVENTS_DECLARED } from '../rule.ts';
import {
  MESSAGES,
  needsFrame,
  needsToolThat,
  type Observation,
  type Outcome,
  type PassiveCheck,
} from './passive-check.ts';

const MESSAGES_PAGE = { spec: 'basic#messages', legacySpec: 'basic' };

function describeNoise(frame: string): string {
  if (frame.startsWith('\ufeff')) return 'starts with a byte order mark';
  if (/^content-length:/i.test(frame)) return 'is a Content-Length header, which MCP does not use';
  if (frame.trim() === '{') return 'is the start of JSON that is spread over several lines';
  return 'is not a JSON-RPC message';
}

/** Only error codes in responses to requests are checked: the body of an HTTP error is up to the server. */
const codeOf = ({ body, request, message }: Observation): number | undefined =>
  request && message.id === request.id && Number.isInteger(body.code) ? Number(body.code) : undefined;

const codeCheck = (isWrong: (code: number, observed: Observation) => boolean, why: string) => ({
  spec: 'basic#error-codes',
  ...MODERN_ONLY,
  on: ['error'] as const,
  check(observed: Observation): Outcome {
    const code = codeOf(observed);
    if (code === undefined) return undefined;
    return (
      !isWrong(code, observed) ||
      broken(`${observed.method} was answered with error ${code}, ${why}.`, { subjects: [String(code)] })
    );
  },
});

/** The Events extension defines -32023 to -32027, for any method. */
const hasEvents = ({ method, conversation }: Observation): boolean =>
  method.startsWith('events/') || dig(conversation.serverState.capabilities, ...EVENTS_DECLARED) !== undefined;

const isUnsolicited = ({ request, message, conversation }: Observation): boolean =>
  !request && !conversation.answered.has(message.id) && !conversation.open.forgot && !conversation.answered.forgot;

/** A server that answers a notification sends an id of null or 0, or no id. */
const answersNotification = (observed: Observation): boolean =>
  !observed.request &&
  !observed.message.id &&
  (observed.exchange
    ? observed.exchange.carried === 'notification'
    : observed.conversation.notified !== undefined && !observed.conversation.sentMalformed);

export const JSONRPC_CHECKS: PassiveCheck[] = [
  {
    id: 'stdio.clean-stdout',
    title: 'Every line on stdout is one message',
    level: 'MUST',
    spec: 'basic/transports/stdio',
    legacySpec: 'basic/transports#stdio',
    transport: 'stdio',
    fix: 'Write logs to stderr, and each message to stdout as one line of JSON.',
    ...needsFrame('output'),
    on: ['noise', ...MESSAGES],
    check: ({ kind, frame }) => kind !== 'noise' || `A line on stdout ${describeNoise(frame)}.`,
  },
  {
    id: 'stdio.utf8',
    title: 'Messages are UTF-8',
    level: 'MUST',
    spec: 'basic/transports',
    since: '2025-03-26',
    transport: 'stdio',
    fix: "Set the encoding of stdout to UTF-8, whatever the system's code page.",
    ...needsFrame('message'),
    on: MESSAGES,
    check: ({ notUtf8 }) => !notUtf8 || 'A message contains bytes that are not UTF-8.',
  },
  {
    id: 'jsonrpc.envelope',
    title: 'Messages are JSON-RPC 2.0',
    level: 'MUST',
    ...MESSAGES_PAGE,
    fix: 'Send "jsonrpc":"2.0", and in a response exactly one of "result" and "error".',
    ...needsFrame('message'),
    on: ['noise', ...MESSAGES],
    check({ kind, frame, message, exchange, conversation, revision }) {
      if (kind === 'noise') {
        // When the HTTP status is unknown, the body could be an error page.
        const isMessage = conversation.transport === 'sse' || exchange?.carried === 'request';
        return isMessage ? `A message ${describeNoise(frame)}.` : undefined;
      }
      if (message.jsonrpc !== '2.0') return 'A message lacks "jsonrpc":"2.0".';
      if ('result' in message && 'error' in message) return 'A response has both "result" and "error".';
      if (kind === 'result' && !isObject(message.result)) return 'A result is not an object.';
      const isBatch = frame.trimStart().startsWith('[') && revision !== '2025-03-26';
      return !isBatch || conversation.sentMalformed || `The server sent a batch, which ${revision} does not allow.`;
    },
  },
  {
    id: 'jsonrpc.response-id',
    title: 'A response carries the id of its request',
    level: 'MUST',
    ...MESSAGES_PAGE,
    fix: 'Copy the id into the response unchanged, with its JSON type. 0 is a valid id.',
    ...needsFrame('response'),
    on: ['result', 'error'],
    check(observed) {
      const { request, message, exchange, body, conversation } = observed;
      const id = JSON.stringify(message.id) ?? 'none';
      if (request && message.id === request.id) return true;
      if (request) {
        // The HTTP errors for which the specification requires a JSON-RPC error body.
        const prescribed = [-32020, -32021, -32022, -32601, -32602].includes(Number(body.code));
        if (request.method === '' || ((exchange?.status ?? 200) >= 300 && !prescribed)) return undefined;
        return `The response to request ${JSON.stringify(request.id)} has the id ${id}.`;
      }
      const excused =
        (message.id ?? null) === null && (conversation.sentMalformed || conversation.transport !== 'stdio');
      if (excused || answersNotification(observed) || !isUnsolicited(observed)) return undefined;
      return 'id' in message ? `A response has the id ${id}, which matches no request.` : 'A response has no id.';
    },
  },
  {
    id: 'jsonrpc.one-response',
    title: 'A request is answered once',
    level: 'MUST',
    ...MESSAGES_PAGE,
    fix: 'Return after sending an error, so that no result follows it.',
    ...needsFrame('response'),
    on: ['result', 'error'],
    check(observed) {
      const { request, message, exchange, conversation } = observed;
      if (request) return true;
      if (!conversation.answered.has(message.id) || exchange?.method === 'GET' || answersNotification(observed))
        return undefined;
      return `Request ${JSON.stringify(message.id)} was answered twice.`;
    },
  },
  {
    id: 'jsonrpc.notification-unanswered',
    title: 'A notification gets no response',
    level: 'MUST',
    spec: 'basic#notifications',
    legacySpec: 'basic',
    fix: 'Never answer a message that has no id, even if its method is unknown.',
    unexercised: skip('No notification was sent to the server.'),
    on: ['result', 'error'],
    check(observed) {
      const { notified } = observed.conversation;
      if (notified === undefined) return undefined;
      if (!answersNotification(observed)) return true;
      const evidence = [
        { label: 'sent', text: observed.exchange?.frame ?? notified },
        { label: 'received', text: observed.frame },
      ];
      return broken('The server answered a notification.', { evidence });
    },
  },
  {
    id: 'jsonrpc.notification-id',
    title: 'A notification has no id',
    level: 'MUST',
    spec: 'basic#notifications',
    legacySpec: 'basic',
    fix: 'Leave "id" out of notifications, even as null.',
    ...needsToolThat('sent a notification'),
    on: ['notification'],
    check: ({ message, method }) => !('id' in message) || `The notification ${quote(method)} has an id.`,
  },
  {
    id: 'jsonrpc.request-id',
    title: 'Requests from the server have unique ids',
    level: 'MUST',
    ...MESSAGES_PAGE,
    ...LEGACY_ONLY,
    fix: 'Give each request a string or integer id that has not been used in this session.',
    ...needsToolThat('sent a request to the client'),
    on: ['request'],
    check({ message: { id }, conversation, exchange }) {
      if (typeof id !== 'string' && !Number.isInteger(id))
        return `A request from the server has the id ${JSON.stringify(id)}, which is not a string or an integer.`;
      // An id may repeat when there is no session, or on a resumed stream.
      if (exchange && (!exchange.sentHeaders['mcp-session-id'] || exchange.sentHeaders['last-event-id'])) return true;
      return (
        !conversation.serverState.requestIds.has(id) ||
        `The server used the id ${JSON.stringify(id)} for two of its requests.`
      );
    },
  },
  {
    id: 'jsonrpc.error-shape',
    title: 'An error has an integer code and a message',
    level: 'MUST',
    ...MESSAGES_PAGE,
    fix: 'Send "error":{"code":INTEGER,"message":STRING}.',
    ...needsFrame('error'),
    on: ['error'],
    check({ body, exchange, message }) {
      if ((exchange?.status ?? 200) >= 300 && !('jsonrpc' in message)) return undefined;
      return (
        (Number.isInteger(body.code) && typeof body.message === 'string') ||
        'An error lacks an integer code or a message.'
      );
    },
  },
  {
    id: 'errors.legacy-range',
    title: 'Error codes -32000 to -32019 are not used',
    level: 'SHOULD',
    fix: 'Use a standard JSON-RPC code, or one of your own outside -32768 to -32000.',
    ...needsFrame('error'),
    ...codeCheck(
      (code) => code <= -32000 && code >= -32019 && code !== -32002,
      'which is in the range kept for older implementations',
    ),
  },
  {
    id: 'errors.reserved-range',
    title: 'Undefined error codes from -32020 to -32099 are not used',
    level: 'MUST',
    fix: 'Move your own codes outside -32768 to -32000.',
    ...needsFrame('error'),
    ...codeCheck(
      (code, observed) => code <= (hasEvents(observed) ? -32028 : -32023) && code >= -32099 && code !== -32042,
      'which the specification reserves',
    ),
  },
  {
    id: 'errors.retired-codes',
    title: 'The retired codes -32002 and -32042 are not sent',
    level: 'MUST',
    fix: 'Send -32602 for a missing resource, and an input_required result for URL elicitation.',
    ...needsFrame('error'),
    ...codeCheck((code) => code === -32002 || code === -32042, 'which is retired'),
  },
  {
    id: 'errors.own-codes',
    title: 'Application error codes are outside the range that JSON-RPC reserves',
    level: 'SHOULD',
    fix: 'Move your own codes outside -32768 to -32000.',
    ...needsFrame('error'),
    ...codeCheck(
      (code) => code <= -32100 && code >= -32768 && ![-32700, -32600, -32601, -32602, -32603].includes(code),
      'which JSON-RPC reserves',
    ),
  },
  {
    id: 'errors.missing-capability',
    title: 'Error -32021 lists the missing capabilities, with HTTP 400',
    level: 'MUST',
    spec: 'basic#meta',
    ...MODERN_ONLY,
    fix: 'Put a capabilities object in data.requiredCapabilities, and check capabilities before you send the HTTP status.',
    ...needsToolThat('required a client capability'),
    on: ['error'],
    check({ body, exchange }) {
      if (body.code !== -32021) return undefined;
      if (!isObject(dig(body, 'data', 'requiredCapabilities')))
        return 'Error -32021 has no data.requiredCapabilities object.';
      // Once a stream has carried a message, its status can no longer change.
      return (
        !exchange ||
        exchange.status === 400 ||
        exchange.frames > 0 ||
        `Error -32021 came with HTTP ${exchange.status} instead of 400.`
      );
    },
  },
];
