// Frames, envelopes, ids and error codes.
import { dig, isObject } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { LEGACY_ONLY, MODERN_ONLY } from '../../protocol/revisions.ts';
import { broken } from '../check.ts';
import { ALLOW_CALLS, MESSAGES, type PassiveCheck, type Seen } from './seen.ts';

const MESSAGES_PAGE = { spec: 'basic#messages', legacySpec: 'basic' };

function describeNoise(frame: string): string {
  if (frame.startsWith('\ufeff')) return 'starts with a byte order mark';
  if (/^content-length:/i.test(frame)) return 'is a Content-Length header, which MCP does not use';
  if (frame.trim() === '{') return 'is the start of JSON that is spread over several lines';
  return 'is no JSON-RPC message';
}

/** Error codes are judged only in answers to requests: the body of an HTTP refusal is the server's own affair. */
const codeOf = ({ body, request, message }: Seen): number | undefined =>
  request && message.id === request.id && Number.isInteger(body.code) ? Number(body.code) : undefined;

const codeCheck = (isWrong: (code: number) => boolean, why: string): Pick<PassiveCheck, 'on' | 'judge' | 'spec'> => ({
  spec: 'basic#error-codes',
  on: ['error'],
  judge(seen) {
    const code = codeOf(seen);
    if (code === undefined) return undefined;
    return !isWrong(code) || broken(`${seen.method} was answered with ${code}, ${why}.`, { subjects: [String(code)] });
  },
});

const isUnasked = ({ request, message, conversation }: Seen): boolean =>
  !request && !conversation.answered.has(message.id) && !conversation.open.forgot && !conversation.answered.forgot;

/** An id of null, 0 or none at all is what a server makes of a notification's missing id. */
const answersNotification = (seen: Seen): boolean =>
  !seen.request &&
  !seen.message.id &&
  (seen.exchange
    ? seen.exchange.carried === 'notification'
    : seen.conversation.notified !== undefined && !seen.conversation.sentMalformed);

export const JSONRPC_CHECKS: PassiveCheck[] = [
  {
    id: 'stdio.clean-stdout',
    title: 'Every line on stdout is one message',
    level: 'MUST',
    spec: 'basic/transports/stdio',
    legacySpec: 'basic/transports#stdio',
    transport: 'stdio',
    fix: 'Write logs to stderr, and each message to stdout as one line of JSON.',
    on: ['noise', ...MESSAGES],
    judge: ({ sort, frame }) => sort !== 'noise' || `A line on stdout ${describeNoise(frame)}.`,
  },
  {
    id: 'stdio.utf8',
    title: 'Messages are UTF-8',
    level: 'MUST',
    spec: 'basic/transports',
    since: '2025-03-26',
    transport: 'stdio',
    fix: "Set the encoding of stdout to UTF-8, whatever the system's code page.",
    on: MESSAGES,
    judge: ({ notUtf8 }) => !notUtf8 || 'A message holds bytes that are not UTF-8.',
  },
  {
    id: 'jsonrpc.envelope',
    title: 'Messages are JSON-RPC 2.0',
    level: 'MUST',
    ...MESSAGES_PAGE,
    fix: 'Send "jsonrpc":"2.0", and in a response exactly one of "result" and "error".',
    on: ['noise', ...MESSAGES],
    judge({ sort, frame, message, exchange, conversation, revision }) {
      if (sort === 'noise') {
        // Without its status, a body could be any error page.
        const isMessage = conversation.transport === 'sse' || exchange?.carried === 'request';
        return isMessage ? `A message ${describeNoise(frame)}.` : undefined;
      }
      if (message.jsonrpc !== '2.0') return 'A message lacks "jsonrpc":"2.0".';
      if ('result' in message && 'error' in message) return 'A response has both "result" and "error".';
      if (sort === 'result' && !isObject(message.result)) return 'A result is not an object.';
      const isBatch = frame.trimStart().startsWith('[') && revision !== '2025-03-26';
      return !isBatch || conversation.sentMalformed || `The server sent a batch, which ${revision} does not have.`;
    },
  },
  {
    id: 'jsonrpc.response-id',
    title: 'A response carries the id of its request',
    level: 'MUST',
    ...MESSAGES_PAGE,
    fix: 'Copy the id into the response unchanged, with its JSON type. The id 0 is an id.',
    on: ['result', 'error'],
    judge(seen) {
      const { request, message, exchange, body, conversation } = seen;
      const id = JSON.stringify(message.id) ?? 'none';
      if (request && message.id === request.id) return true;
      if (request) {
        // These are the refusals that the specification gives a JSON-RPC error to.
        const prescribed = [-32020, -32021, -32022, -32601, -32602].includes(Number(body.code));
        if (request.method === '' || ((exchange?.status ?? 200) >= 300 && !prescribed)) return undefined;
        return `The response to the request ${JSON.stringify(request.id)} has the id ${id}.`;
      }
      const excused =
        (message.id ?? null) === null && (conversation.sentMalformed || conversation.transport !== 'stdio');
      if (excused || answersNotification(seen) || !isUnasked(seen)) return undefined;
      return 'id' in message ? `A response has the id ${id}, which no request had.` : 'A response has no id.';
    },
  },
  {
    id: 'jsonrpc.one-response',
    title: 'A request is answered once',
    level: 'MUST',
    ...MESSAGES_PAGE,
    fix: 'Return after sending an error, so that no result follows it.',
    on: ['result', 'error'],
    judge(seen) {
      const { request, message, exchange, conversation } = seen;
      if (request) return true;
      if (!conversation.answered.has(message.id) || exchange?.method === 'GET' || answersNotification(seen))
        return undefined;
      return `The request ${JSON.stringify(message.id)} was answered a second time.`;
    },
  },
  {
    id: 'jsonrpc.notification-unanswered',
    title: 'A notification gets no response',
    level: 'MUST',
    spec: 'basic#notifications',
    legacySpec: 'basic',
    fix: 'Never answer a message that has no id, even if its method is unknown.',
    on: ['result', 'error'],
    judge(seen) {
      const { notified } = seen.conversation;
      if (notified === undefined) return undefined;
      if (!answersNotification(seen)) return true;
      const evidence = [
        { label: 'sent', text: seen.exchange?.frame ?? notified },
        { label: 'received', text: seen.frame },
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
    on: ['notification'],
    judge: ({ message, method }) => !('id' in message) || `The notification ${quote(method)} has an id.`,
  },
  {
    id: 'jsonrpc.request-id',
    title: "The server's own requests have fresh ids",
    level: 'MUST',
    ...MESSAGES_PAGE,
    ...LEGACY_ONLY,
    fix: 'Give each request a string or integer id that this session has not seen before.',
    wants: ALLOW_CALLS,
    on: ['request'],
    judge({ message: { id }, conversation, exchange }) {
      if (typeof id !== 'string' && !Number.isInteger(id)) return `A request has the id ${JSON.stringify(id)}.`;
      // Without a session, or on a resumed stream, an id may rightly come again.
      if (exchange && (!exchange.sentHeaders['mcp-session-id'] || exchange.sentHeaders['last-event-id'])) return true;
      return !conversation.known.requestIds.has(id) || `The id ${JSON.stringify(id)} was used for a second request.`;
    },
  },
  {
    id: 'jsonrpc.error-shape',
    title: 'An error has an integer code and a message',
    level: 'MUST',
    ...MESSAGES_PAGE,
    fix: 'Send "error":{"code":INTEGER,"message":STRING}.',
    on: ['error'],
    judge({ body, exchange, message }) {
      if ((exchange?.status ?? 200) >= 300 && !('jsonrpc' in message)) return undefined;
      return (Number.isInteger(body.code) && typeof body.message === 'string') || 'An error lacks its code or message.';
    },
  },
  {
    id: 'errors.legacy-range',
    title: 'No error code is from -32000 to -32019',
    level: 'SHOULD',
    ...MODERN_ONLY,
    fix: 'Use a standard JSON-RPC code, or one of your own outside -32768 to -32000.',
    ...codeCheck((code) => code <= -32000 && code >= -32019 && code !== -32002, 'from the range left to old code'),
  },
  {
    id: 'errors.reserved-range',
    title: 'No undefined error code is from -32020 to -32099',
    level: 'MUST',
    ...MODERN_ONLY,
    fix: 'Move your own codes outside -32768 to -32000.',
    ...codeCheck((code) => code <= -32023 && code >= -32099 && code !== -32042, 'which the specification reserves'),
  },
  {
    id: 'errors.retired-codes',
    title: 'The retired codes -32002 and -32042 are not sent',
    level: 'MUST',
    ...MODERN_ONLY,
    fix: 'Send -32602 for a missing resource, and an input_required result to have a URL opened.',
    ...codeCheck((code) => code === -32002 || code === -32042, 'which is retired'),
  },
  {
    id: 'errors.own-codes',
    title: "The server's own error codes are outside JSON-RPC's range",
    level: 'SHOULD',
    ...MODERN_ONLY,
    fix: 'Move your own codes outside -32768 to -32000.',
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
    fix: 'Put a capabilities object in data.requiredCapabilities, and hold back the HTTP head until the error is ruled out.',
    wants: ALLOW_CALLS,
    on: ['error'],
    judge({ body, exchange }) {
      if (body.code !== -32021) return undefined;
      if (!isObject(dig(body, 'data', 'requiredCapabilities'))) return 'It has no data.requiredCapabilities object.';
      // A stream that has already carried something has had its status.
      return !exchange || exchange.status === 400 || exchange.frames > 0 || `It came with HTTP ${exchange.status}.`;
    },
  },
];
