// Completion and logging.

import { blockedBy, broken, pass, skip, stop } from '../../../checks/check.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { ABSENT, meta } from '../../../checks/harness/envelope.ts';
import { listed } from '../../../checks/harness/lists.ts';
import { dig, type JsonObject, objectsIn } from '../../../common/json.ts';
import { LEGACY_ONLY } from '../../../protocol/revisions.ts';
import { refused, served, worstOf, wrongly } from './expect.ts';

/** Something that the server lists and that could be completed. */
async function completable(exam: CheckContext): Promise<JsonObject | undefined> {
  const prompt = (await listed(exam, 'prompts')).find((each) => objectsIn(each.arguments).length > 0);
  if (prompt)
    return {
      ref: { type: 'ref/prompt', name: prompt.name },
      argument: { name: objectsIn(prompt.arguments)[0]?.name, value: '' },
    };
  for (const { uriTemplate: uri } of await listed(exam, 'resourceTemplates')) {
    const name = /\{\W?(\w+)/.exec(String(uri))?.[1];
    if (name) return { ref: { type: 'ref/resource', uri }, argument: { name, value: '' } };
  }
  return undefined;
}

const completion = async (exam: CheckContext) =>
  exam.ask('completion/complete', (await completable(exam)) ?? stop(skip('The server lists nothing to complete.')));

const COMPLETION = { spec: 'server/utilities/completion#error-handling', since: '2025-03-26' } as const;

export const UTILITY_CHECKS: ActiveCheck[] = [
  {
    id: 'completion.declared',
    title: 'A server that completes declares completions',
    level: 'MUST',
    ...COMPLETION,
    spec: 'server/utilities/completion#capabilities',
    fix: 'Add "completions":{} to the capabilities.',
    exercises: true,
    async run(exam) {
      if (!exam.declares('completions')) exam.needMalformed();
      const reply = await exam.once(completion);
      if (exam.declares('completions')) return pass();
      const values = dig(reply.result, 'completion', 'values');
      if (!Array.isArray(values) || values.length === 0) return skip('The server offers no completions.');
      return broken('The server offers completions, and does not declare them.', { evidence: reply.evidence });
    },
  },
  {
    id: 'completion.unsupported',
    title: 'completion/complete gets -32601 exactly when it is not declared',
    level: 'SHOULD',
    ...COMPLETION,
    fix: 'Serve completion/complete if you declare completions, and answer -32601 if you do not.',
    needs: ['completion.declared'],
    async run(exam) {
      if (!exam.declares('completions')) exam.needMalformed();
      const reply = await exam.once(completion);
      if (!exam.declares('completions')) return refused('completion/complete, which is not declared,', reply, -32601);
      return reply.code === -32601 ? wrongly('completion/complete, which is declared,', reply) : pass();
    },
  },
  {
    id: 'completion.bad-request',
    title: 'Completing an unknown prompt, or no argument, gets -32602',
    level: 'SHOULD',
    ...COMPLETION,
    declared: ['completions'],
    fix: 'Answer with error -32602.',
    async run(exam) {
      const params = { ref: { type: 'ref/prompt', name: ABSENT }, argument: { name: 'absent', value: '' } };
      const reply = await exam.ask('completion/complete', params);
      if (reply.code === -32601) return skip('The server does not serve completions.');
      const verdict = refused('Completion for a prompt that does not exist', reply, -32602);
      const ref = exam.subject.mayBreak && (await completable(exam))?.ref;
      if (!ref) return verdict;
      return worstOf([
        verdict,
        refused('Completion with no argument', await exam.ask('completion/complete', { ref }), -32602),
      ]);
    },
  },
  {
    id: 'logging.set-level',
    title: 'A server that declares logging takes a level',
    level: 'SHOULD',
    spec: 'server/utilities/logging#setting-log-level',
    ...LEGACY_ONLY,
    declared: ['logging'],
    fix: 'Serve logging/setLevel, or do not declare logging.',
    run: async (exam) => served('logging/setLevel', await exam.ask('logging/setLevel', { level: 'debug' })),
  },
  {
    id: 'logging.bad-level',
    title: 'An unknown log level gets -32602',
    level: 'SHOULD',
    spec: 'server/utilities/logging#error-handling',
    declared: ['logging'],
    fix: 'Check the level against the eight of RFC 5424, and answer with error -32602.',
    async run(exam) {
      exam.needMalformed();
      const reply = await (exam.isModern
        ? exam.ask(exam.harmless, {}, { meta: { [meta('logLevel')]: 'loud' } })
        : exam.ask('logging/setLevel', { level: 'loud' }));
      return reply.code === -32601 ? blockedBy('logging.set-level') : refused('The level "loud"', reply, -32602);
    },
  },
];
