// Resources and prompts.

import { blockedBy, pass, skip, stop, untested, type Verdict } from '../../../checks/check.ts';
import { eachOperation } from '../../../checks/harness/batches.ts';
import { isFinished } from '../../../checks/harness/calls.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { ABSENT } from '../../../checks/harness/envelope.ts';
import { listed, listing } from '../../../checks/harness/lists.ts';
import { complete, finalReply, type Operation, type OperationResult } from '../../../checks/harness/operations.ts';
import { errorKindOf, isBug } from '../../../checks/harness/tool-errors.ts';
import { formatDuration } from '../../../common/duration.ts';
import { type JsonObject, objectsIn } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { quote } from '../../../common/text.ts';
import { LEGACY_ONLY } from '../../../protocol/revisions.ts';
import { brokenOperations, expectError, unexpectedReply, wrongReply } from './expect.ts';
import { stringArguments } from './prompt-arguments.ts';

const ABSENT_URI = `${ABSENT}://nothing`;

const completeAll = (context: CheckContext, operations: Operation[]): Promise<OperationResult[]> =>
  eachOperation(
    context,
    operations.slice(0, limits.walkedItems),
    async (operation) => summaryOf(await complete(context, operation)),
    { budgetMs: limits.walkMs },
  );

/** A thousand resources may not fit in memory, so only errors are kept in full. */
function summaryOf(finished: OperationResult): OperationResult {
  if (!finished.result) return finished;
  for (const reply of [finished.first, finished.last]) Object.assign(reply, { body: '' }).responses.length = 0;
  return { ...finished, result: {} };
}

/** The reads or prompts that never answered, which fails at any level, or that hit a bug in the server. */
function brokenIn(context: CheckContext, all: OperationResult[]): Verdict | undefined {
  const silent = all.filter((each) => !isFinished(each) && !each.last.isAnswered && !each.last.gatewayVerdict);
  const hung = brokenOperations(
    silent,
    `did not answer within ${formatDuration(context.server.settings.callMs)}`,
    'last',
  );
  if (hung) return { ...hung, status: 'fail', fix: 'Make it answer. If it is only slow, raise --max-time.' };
  const crashed = all.filter((each) => each.error && isBug(errorKindOf(each)));
  const verdict = brokenOperations(crashed, 'failed with an internal error', 'last');
  return verdict && { ...verdict, fix: "Fix the error, which the server's log may show in full." };
}

export function readsVerdict(reads: OperationResult[], passed?: string): Verdict {
  const missing = reads.filter(({ error }) => [-32002, -32601, -32602].includes(Number(error?.code)));
  const otherwise = reads.some(({ result }) => result)
    ? pass(passed)
    : untested('The server refused every read.', 'Give the server the credentials and services that it needs.');
  return brokenOperations(missing, 'is offered by the server, but cannot be read', 'last') ?? otherwise;
}

export const read = (uri: unknown): Operation => ({ method: 'resources/read', params: { uri } });
const requiredOf = (prompt: JsonObject): JsonObject[] =>
  objectsIn(prompt.arguments).filter(({ required }) => required === true);

function getPrompt(context: CheckContext, prompt: JsonObject): Operation {
  const given = context.server.settings.cases.find((each) => each.prompt === prompt.name)?.arguments;
  const args = given ?? Object.fromEntries(requiredOf(prompt).map(({ name }) => [name, 'mcprig']));
  return { method: 'prompts/get', params: { name: prompt.name, arguments: args } };
}

export const FEATURE_CHECKS: ActiveCheck[] = [
  {
    id: 'tools.unknown',
    title: 'An unknown tool gets a JSON-RPC error',
    level: 'SHOULD',
    spec: 'server/tools#error-handling',
    declared: ['tools'],
    fix: 'Answer with error -32602. isError is for failures of a tool that exists.',
    generatesTraffic: true,
    async run(context) {
      const reply = await finalReply(context, 'tools/call', { name: ABSENT, arguments: {} });
      return reply.error ? pass() : wrongReply('A call to a tool that does not exist', reply, 'a JSON-RPC error');
    },
  },
  {
    id: 'resources.read',
    title: 'Listed resources can be read',
    level: 'SHOULD',
    spec: 'server/resources#reading-resources',
    declared: ['resources'],
    fix: 'List only resources that exist, with the URI that resources/read accepts.',
    generatesTraffic: true,
    async run(context) {
      // Clients fetch web URLs themselves.
      const uris = (await listed(context, 'resources'))
        .map(({ uri }) => uri)
        .filter((uri) => !/^https?:/.test(String(uri)));
      if (uris.length === 0) return skip('The server lists no resources.');
      const reads = await completeAll(context, uris.map(read));
      const passed = `Read ${reads.filter(({ result }) => result).length} of ${uris.length}.`;
      return brokenIn(context, reads) ?? readsVerdict(reads, passed);
    },
  },
  {
    id: 'resources.not-found',
    title: 'A missing resource gets -32602, or -32002 in a legacy revision',
    level: 'MUST',
    shouldUntil: '2025-11-25',
    spec: 'server/resources#error-handling',
    declared: ['resources'],
    fix: 'Return an error, not empty contents: -32602 in 2026-07-28, and -32002 in earlier revisions.',
    generatesTraffic: true,
    async run(context) {
      const reply = await finalReply(context, 'resources/read', { uri: ABSENT_URI });
      if (context.isModern && reply.code === -32002) return blockedBy('errors.retired-codes');
      if (reply.code === -32601 && (await listing(context, 'resources')).ending === 'refused')
        return blockedBy('resources.listed');
      if (objectsIn(reply.result?.contents).length > 0) {
        const templates = await listed(context, 'resourceTemplates');
        if (templates.some(({ uriTemplate }) => String(uriTemplate).startsWith('{')))
          return skip('A template matches every URI.');
      }
      return expectError('A read of a resource that does not exist', reply, context.isModern ? -32602 : -32002);
    },
  },
  {
    id: 'resources.subscribe',
    title: 'Resource subscriptions work if they are declared',
    level: 'SHOULD',
    spec: 'server/resources#subscriptions',
    ...LEGACY_ONLY,
    declared: ['resources', 'subscribe'],
    fix: 'Serve resources/subscribe and resources/unsubscribe, or do not declare subscribe.',
    async run(context) {
      const { uri } = (await listed(context, 'resources'))[0] ?? stop(skip('The server lists no resources.'));
      const replies = [
        await context.request('resources/subscribe', { uri }),
        await context.request('resources/unsubscribe', { uri }),
      ];
      const unknown = replies.find(({ code }) => code === -32601);
      return unknown
        ? unexpectedReply('The server declares resources.subscribe, but a subscription request', unknown)
        : pass();
    },
  },
  {
    id: 'prompts.get',
    title: 'Listed prompts can be retrieved',
    level: 'SHOULD',
    spec: 'server/prompts#getting-a-prompt',
    declared: ['prompts'],
    fix: 'Serve prompts/get for every prompt, and mark the arguments that it needs as required.',
    generatesTraffic: true,
    async run(context) {
      const prompts = await listed(context, 'prompts');
      if (prompts.length === 0) return skip('The server lists no prompts.');
      const gets = await completeAll(
        context,
        prompts.map((prompt) => getPrompt(context, prompt)),
      );
      // Most other errors may be caused by our generated arguments.
      const unknown = gets.filter(({ error }) => error?.code === -32601);
      const count = gets.filter(({ result }) => result).length;
      const verdict =
        brokenIn(context, gets) ??
        brokenOperations(unknown, 'is listed, but prompts/get answered with error -32601', 'last');
      if (verdict) return verdict;
      return count > 0
        ? pass(`Retrieved ${count} of ${prompts.length}.`)
        : untested('No prompt accepted generated arguments.', 'Give real arguments with --cases.');
    },
  },
  stringArguments,
  {
    id: 'prompts.unknown',
    title: 'An unknown prompt gets -32602',
    level: 'SHOULD',
    spec: 'server/prompts#error-handling',
    declared: ['prompts'],
    fix: 'Answer with error -32602.',
    needs: ['prompts.listed'],
    run: async (context) =>
      expectError('A prompt that does not exist', await finalReply(context, 'prompts/get', { name: ABSENT }), -32602),
  },
  {
    id: 'prompts.missing-argument',
    title: 'A missing required argument gets -32602',
    level: 'SHOULD',
    spec: 'server/prompts#error-handling',
    declared: ['prompts'],
    fix: 'Check the required arguments before you build the prompt, and answer with error -32602.',
    async run(context) {
      const prompt = (await listed(context, 'prompts')).find((each) => requiredOf(each).length > 0);
      if (!prompt) return skip('No prompt has a required argument.');
      context.requireMalformedAllowed();
      const reply = await context.request('prompts/get', { name: prompt.name, arguments: {} });
      return reply.result?.resultType === 'input_required'
        ? pass()
        : expectError(
            `A request for the prompt ${quote(String(prompt.name))} without its required arguments`,
            reply,
            -32602,
          );
    },
  },
];
