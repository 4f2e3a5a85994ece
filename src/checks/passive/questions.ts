// What a server asks of the client: by a request of its own, in an input_required result, or from a task.
import { dig, isObject, type JsonObject, objectOr, objectsIn } from '../../common/json.ts';
import { isLoopback, parseUrl } from '../../common/network.ts';
import { quote } from '../../common/text.ts';
import { MODERN, MODERN_ONLY } from '../../protocol/revisions.ts';
import { describeIssue } from '../../protocol/shape.ts';
import { inputRequired, question } from '../../protocol/shapes/input-requests.ts';
import { blame } from '../rule.ts';
import { ALLOW_CALLS, type Judgement, type PassiveCheck, type Seen } from './seen.ts';
import { flawIn } from './shapes.ts';

const CAPABILITIES = {
  'elicitation/create': 'elicitation',
  'sampling/createMessage': 'sampling',
  'roots/list': 'roots',
};
type Kind = keyof typeof CAPABILITIES;

const needsInput = ({ sort, body }: Seen): boolean => sort === 'result' && body.resultType === 'input_required';

function questionsIn(seen: Seen): JsonObject[] {
  if (seen.sort === 'request') return seen.revision === MODERN ? [] : [seen.message];
  return isObject(seen.body.inputRequests) ? objectsIn(Object.values(seen.body.inputRequests)) : [];
}

/** A poll for a task says nothing of what the client declared when it made the task. */
const declaredFor = (seen: Seen): JsonObject | undefined =>
  seen.sort === 'request'
    ? seen.conversation.clientCapabilities
    : needsInput(seen)
      ? seen.request?.capabilities
      : undefined;

type JudgeQuestion = (params: JsonObject, declared: JsonObject | undefined, kind: Kind) => true | string | undefined;

const eachQuestion = (kind: Kind | undefined, judgeQuestion: JudgeQuestion) => ({
  wants: ALLOW_CALLS,
  on: ['request', 'result', 'notification'] as const,
  judge(seen: Seen): Judgement {
    const judgements = questionsIn(seen)
      .filter(({ method }) => (kind ? method === kind : Object.hasOwn(CAPABILITIES, String(method))))
      .map(({ method, params }) => judgeQuestion(objectOr(params), declaredFor(seen), method as Kind));
    return judgements.find((judgement) => typeof judgement === 'string') ?? judgements.find(Boolean);
  },
});

/** Only names that leave no doubt: "token" or "pass" may mean many things. */
const CREDENTIAL =
  /^(password|passphrase|(api|secret|private)[_-]?key|access[_-]?token|client[_-]?secret|cvv|card[_-]?number)$/i;

function unbalancedTools(messages: JsonObject[]): string | undefined {
  const blocks = messages.map(({ content }) => objectsIn([content].flat()));
  for (const [index, own] of blocks.entries()) {
    const next = blocks[index + 1] ?? [];
    const results = own.filter(({ type }) => type === 'tool_result');
    if (results.length > 0 && results.length < own.length)
      return `Message ${index} mixes tool results with other content.`;
    if (own.some(({ type, id }) => type === 'tool_use' && !next.some(({ toolUseId }) => toolUseId === id)))
      return `A tool use in message ${index} has no result in the next message.`;
  }
  return undefined;
}

const MRTR = { level: 'MUST', ...MODERN_ONLY, wants: ALLOW_CALLS } as const;

export const QUESTION_CHECKS: PassiveCheck[] = [
  {
    id: 'mrtr.no-server-requests',
    title: 'The server sends no requests of its own',
    ...MRTR,
    spec: 'basic/patterns/mrtr',
    fix: 'Return an input_required result that holds the question.',
    on: ['request', 'result'],
    judge(seen) {
      if (seen.sort === 'result') return needsInput(seen) || undefined;
      return seen.conversation.initialized ? undefined : `The server sent the request ${quote(seen.method)}.`;
    },
  },
  {
    id: 'mrtr.methods',
    title: 'Only calls, prompts and reads ask for input',
    ...MRTR,
    spec: 'basic/patterns/mrtr#supported-requests',
    fix: 'Return input_required only from tools/call, prompts/get and resources/read.',
    on: ['result'],
    judge: (seen) =>
      needsInput(seen)
        ? ['tools/call', 'prompts/get', 'resources/read'].includes(seen.method) || `${seen.method} gave input_required.`
        : undefined,
  },
  {
    id: 'mrtr.not-empty',
    title: 'An input_required result has questions or state',
    ...MRTR,
    spec: 'basic/patterns/mrtr#server-requirements-basic-workflow',
    fix: 'Include inputRequests, requestState or both.',
    on: ['result'],
    judge: (seen) =>
      needsInput(seen)
        ? 'inputRequests' in seen.body || 'requestState' in seen.body || 'An input_required result has neither.'
        : undefined,
  },
  {
    id: 'questions.shape',
    title: 'A question is a well-formed elicitation, sampling or roots request',
    level: 'MUST',
    spec: 'basic/patterns/mrtr#inputrequests',
    legacySpec: 'basic#schema',
    fix: 'Correct the field that is named. A form holds only flat strings, numbers, booleans and choices.',
    wants: ALLOW_CALLS,
    on: ['request', 'result'],
    judge(seen) {
      const { sort, method, message, body, revision, request } = seen;
      const isQuestion = sort === 'request' && revision !== MODERN && Object.hasOwn(CAPABILITIES, method);
      if (!isQuestion && !needsInput(seen)) return undefined;
      const issue = isQuestion ? flawIn(question, message, revision) : flawIn(inputRequired, body, revision);
      return (
        !issue || blame([[request?.params.name ?? method, `asked a malformed question: ${describeIssue(issue, '')}`]])
      );
    },
  },
  {
    id: 'questions.declared',
    title: 'The client is asked only what it declared',
    level: 'MUST',
    shouldUntil: '2025-03-26',
    spec: 'basic/patterns/mrtr#server-requirements-basic-workflow',
    legacySpec: 'basic/lifecycle#operation',
    fix: "Look at the client's capabilities first, and do without or refuse the request.",
    ...eachQuestion(
      undefined,
      (_params, declared, kind) =>
        declared &&
        (CAPABILITIES[kind] in declared || `${kind} went to a client that did not declare ${CAPABILITIES[kind]}.`),
    ),
  },
  {
    id: 'elicitation.mode',
    title: 'Elicitation uses a mode that the client declared',
    level: 'MUST',
    spec: 'client/elicitation#capabilities',
    since: '2025-11-25',
    fix: 'Check elicitation.url before you ask for a URL to be opened. An empty capability means forms only.',
    ...eachQuestion('elicitation/create', ({ mode = 'form' }, declared) => {
      const modes = declared?.elicitation;
      if (!isObject(modes) || (mode !== 'form' && mode !== 'url')) return undefined;
      return mode in modes || (mode === 'form' && !modes.url) || `The client did not declare the mode ${mode}.`;
    }),
  },
  {
    id: 'elicitation.url',
    title: 'A URL to open is a URL',
    level: 'MUST',
    spec: 'client/elicitation#url-mode-elicitation-requests',
    since: '2025-11-25',
    fix: 'Send an absolute URL.',
    ...eachQuestion('elicitation/create', ({ url }) =>
      typeof url === 'string' ? URL.canParse(url) || `${quote(url)} is not a URL.` : undefined,
    ),
  },
  {
    id: 'elicitation.https',
    title: 'A URL to open uses HTTPS',
    level: 'SHOULD',
    spec: 'client/elicitation#safe-url-handling',
    since: '2025-11-25',
    fix: 'Use https:// for anything but loopback.',
    ...eachQuestion('elicitation/create', (params) => {
      const url = parseUrl(String(params.url));
      return url && (url.protocol !== 'http:' || isLoopback(url.hostname) || `${url.origin} is not HTTPS.`);
    }),
  },
  {
    id: 'elicitation.no-secrets',
    title: 'No form asks for a credential',
    level: 'MUST',
    spec: 'client/elicitation#user-interaction-model',
    since: '2025-06-18',
    fix: 'Collect credentials on a page of your own, through URL mode.',
    ...eachQuestion('elicitation/create', (params) => {
      const fields = dig(params, 'requestedSchema', 'properties');
      if (!isObject(fields)) return undefined;
      const isText = (name: string) => dig(fields, name, 'type') === 'string' && !dig(fields, name, 'enum');
      const name = Object.keys(fields).find((field) => CREDENTIAL.test(field) && isText(field));
      return name === undefined || `A form asks for ${quote(name)}.`;
    }),
  },
  {
    id: 'sampling.tools',
    title: 'Sampling offers tools only to a client that declared sampling.tools',
    level: 'MUST',
    spec: 'client/sampling#tools-in-sampling',
    since: '2025-11-25',
    fix: 'Leave out tools and toolChoice unless the client declared sampling.tools.',
    ...eachQuestion('sampling/createMessage', ({ tools, toolChoice }, declared) =>
      (tools || toolChoice) && declared?.sampling
        ? Boolean(dig(declared, 'sampling', 'tools')) || 'The client did not declare it.'
        : undefined,
    ),
  },
  {
    id: 'sampling.context',
    title: 'Sampling includes context only for a client that declared sampling.context',
    level: 'SHOULD',
    spec: 'client/sampling#capabilities',
    since: '2025-11-25',
    fix: 'Leave out includeContext.',
    ...eachQuestion('sampling/createMessage', ({ includeContext = 'none' }, declared) =>
      includeContext !== 'none' && declared?.sampling
        ? Boolean(dig(declared, 'sampling', 'context')) || 'The client did not declare it.'
        : undefined,
    ),
  },
  {
    id: 'sampling.tool-results',
    title: 'In sampling, each tool use is followed by its result alone',
    level: 'MUST',
    spec: 'client/sampling#message-content-constraints',
    since: '2025-11-25',
    fix: 'Follow a message that uses tools with one that holds all of their results and nothing else.',
    ...eachQuestion('sampling/createMessage', ({ messages }) =>
      JSON.stringify(messages ?? []).includes('"type":"tool_')
        ? (unbalancedTools(objectsIn(messages)) ?? true)
        : undefined,
    ),
  },
];
