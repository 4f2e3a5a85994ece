// Resources and prompts.

import { blockedBy, pass, skip, stop, untested, type Verdict } from '../../../checks/check.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { ABSENT } from '../../../checks/harness/envelope.ts';
import { listed } from '../../../checks/harness/lists.ts';
import { complete, eachUse, nameOf, type Use, type Used } from '../../../checks/harness/use.ts';
import { blame } from '../../../checks/rule.ts';
import { type JsonObject, objectsIn } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { LEGACY_ONLY } from '../../../protocol/revisions.ts';
import { refused, wrongly } from './expect.ts';

const ABSENT_URI = `${ABSENT}://nothing`;
const NEEDS_CASES = 'Give real arguments with --cases.';

const completeAll = (exam: CheckContext, uses: Use[]): Promise<Used[]> =>
  eachUse(exam, uses.slice(0, limits.walkedItems), async (use) => summaryOf(await complete(exam, use)), limits.walkMs);

/** A thousand resources may not fit in memory, so only a refusal is kept whole. */
function summaryOf(used: Used): Used {
  if (!used.result) return used;
  for (const reply of [used.first, used.last]) Object.assign(reply, { body: '' }).responses.length = 0;
  return { ...used, result: {} };
}

export function unreadable(reads: Used[]): Verdict | undefined {
  const missing = reads.filter(({ error }) => [-32002, -32601, -32602].includes(Number(error?.code)));
  return blame(
    missing.map((used) => [nameOf(used), 'cannot be read']),
    { evidence: missing[0]?.last.evidence },
  );
}

export const read = (uri: unknown): Use => ({ method: 'resources/read', params: { uri } });
const requiredOf = (prompt: JsonObject): JsonObject[] =>
  objectsIn(prompt.arguments).filter(({ required }) => required === true);

function getPrompt(exam: CheckContext, prompt: JsonObject): Use {
  const given = exam.subject.settings.cases.find((each) => each.prompt === prompt.name)?.arguments;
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
    exercises: true,
    async run(exam) {
      const reply = await exam.ask('tools/call', { name: ABSENT, arguments: {} });
      return reply.error ? pass() : wrongly('A call of a tool that does not exist', reply);
    },
  },
  {
    id: 'resources.read',
    title: 'Listed resources can be read',
    level: 'SHOULD',
    spec: 'server/resources#reading-resources',
    declared: ['resources'],
    fix: 'List only resources that exist, under the URI that reads them.',
    exercises: true,
    async run(exam) {
      // A client is meant to fetch these from the web itself.
      const uris = (await listed(exam, 'resources'))
        .map(({ uri }) => uri)
        .filter((uri) => !/^https?:/.test(String(uri)));
      if (uris.length === 0) return skip('The server lists no resource.');
      const reads = await completeAll(exam, uris.map(read));
      const count = reads.filter(({ result }) => result).length;
      return (
        unreadable(reads) ??
        (count > 0 ? pass(`Read ${count} of ${uris.length}.`) : untested('No read succeeded.', "See the server's log."))
      );
    },
  },
  {
    id: 'resources.not-found',
    title: 'A missing resource gets -32602, or -32002 in a legacy revision',
    level: 'MUST',
    shouldUntil: '2025-11-25',
    spec: 'server/resources#error-handling',
    declared: ['resources'],
    fix: 'Answer with the error, never with empty contents: -32602 in 2026-07-28, and -32002 before.',
    exercises: true,
    async run(exam) {
      const reply = await exam.ask('resources/read', { uri: ABSENT_URI });
      if (exam.isModern && reply.code === -32002) return blockedBy('errors.retired-codes');
      if (objectsIn(reply.result?.contents).length > 0) {
        const templates = await listed(exam, 'resourceTemplates');
        if (templates.some(({ uriTemplate }) => String(uriTemplate).startsWith('{')))
          return skip('A template matches every URI.');
      }
      return refused('A read of a resource that does not exist', reply, exam.isModern ? -32602 : -32002);
    },
  },
  {
    id: 'resources.subscribe',
    title: 'Declared subscriptions are served',
    level: 'SHOULD',
    spec: 'server/resources#subscriptions',
    ...LEGACY_ONLY,
    declared: ['resources', 'subscribe'],
    fix: 'Serve resources/subscribe and resources/unsubscribe, or do not declare subscribe.',
    async run(exam) {
      const { uri } = (await listed(exam, 'resources'))[0] ?? stop(skip('The server lists no resource.'));
      const replies = [
        await exam.ask('resources/subscribe', { uri }),
        await exam.ask('resources/unsubscribe', { uri }),
      ];
      const unknown = replies.find(({ code }) => code === -32601);
      return unknown ? wrongly('A subscription request', unknown) : pass();
    },
  },
  {
    id: 'prompts.get',
    title: 'Listed prompts can be got',
    level: 'SHOULD',
    spec: 'server/prompts#getting-a-prompt',
    declared: ['prompts'],
    fix: 'Serve prompts/get for every prompt, and mark the arguments that it needs as required.',
    exercises: true,
    async run(exam) {
      const prompts = await listed(exam, 'prompts');
      if (prompts.length === 0) return skip('The server lists no prompt.');
      const gets = await completeAll(
        exam,
        prompts.map((prompt) => getPrompt(exam, prompt)),
      );
      // Any other error may be about the arguments that we made up.
      const unknown = gets.find(({ error }) => error?.code === -32601);
      const count = gets.filter(({ result }) => result).length;
      if (unknown) return wrongly('prompts/get', unknown.last);
      return count > 0
        ? pass(`Got ${count} of ${prompts.length}.`)
        : untested('No prompt took made-up arguments.', NEEDS_CASES);
    },
  },
  {
    id: 'prompts.unknown',
    title: 'An unknown prompt gets -32602',
    level: 'SHOULD',
    spec: 'server/prompts#error-handling',
    declared: ['prompts'],
    fix: 'Answer with error -32602.',
    needs: ['prompts.listed'],
    run: async (exam) =>
      refused('A prompt that does not exist', await exam.ask('prompts/get', { name: ABSENT }), -32602),
  },
  {
    id: 'prompts.missing-argument',
    title: 'A missing required argument gets -32602',
    level: 'SHOULD',
    spec: 'server/prompts#error-handling',
    declared: ['prompts'],
    fix: 'Check the required arguments before you build the prompt, and answer with error -32602.',
    async run(exam) {
      const prompt = (await listed(exam, 'prompts')).find((each) => requiredOf(each).length > 0);
      if (!prompt) return skip('No prompt has a required argument.');
      exam.needMalformed();
      const reply = await exam.ask('prompts/get', { name: prompt.name, arguments: {} });
      return reply.result?.resultType === 'input_required'
        ? pass()
        : refused('A prompt without its arguments', reply, -32602);
    },
  },
];
