// What a server does with answers that are missing, spoilt or unwelcome.

import { pass, skip, untested, type Verdict, warn } from '../../../checks/check.ts';
import { decline, dismiss } from '../../../checks/harness/answers.ts';
import { type Called, call, callsThat, succeeded } from '../../../checks/harness/calls.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import type { Peer } from '../../../checks/harness/peer.ts';
import type { Reply } from '../../../checks/harness/reply.ts';
import { asOtherUser, inconclusive } from '../../../checks/harness/strangers.ts';
import { answersTo, attempt, eachUse, taskIdIn } from '../../../checks/harness/use.ts';
import { blame } from '../../../checks/rule.ts';
import { type JsonObject, objectOr } from '../../../common/json.ts';
import { MODERN_ONLY } from '../../../protocol/revisions.ts';
import { worstOf, wrongly } from './expect.ts';

/** Enough to meet each way in which one server handles its rounds. */
const MOST_TOOLS = 8;
const INCONCLUSIVE = untested('The call did not ask again.', 'Allow a tool that always asks.');

const MRTR = { level: 'SHOULD', ...MODERN_ONLY, declared: ['tools'] } as const;
const REQUIREMENTS = 'basic/patterns/mrtr#server-requirements-basic-workflow';
const ERRORS = 'basic/patterns/mrtr#error-handling';

const asksAgain = ({ result }: Reply): boolean => result?.resultType === 'input_required';
const keysOf = ({ result }: Reply): string => Object.keys(objectOr(result?.inputRequests)).sort().join();

const askers = async (exam: CheckContext, field: 'inputRequests' | 'requestState'): Promise<Called[]> =>
  (
    await callsThat(
      exam,
      `asked for input with ${field}`,
      (each) => asksAgain(each.first) && each.first.result?.[field] && succeeded(each),
    )
  ).slice(0, MOST_TOOLS);

interface Round {
  asked: Reply;
  /** The correct retry, which the caller may spoil. */
  retry: { inputResponses: JsonObject; requestState: unknown };
  send(params: JsonObject, on?: Peer): Promise<Reply>;
}

async function firstRound(exam: CheckContext, asker: Called): Promise<Round | undefined> {
  const asked = await attempt(exam, asker);
  if (!asksAgain(asked)) return undefined;
  const inputResponses = answersTo(asked.result?.inputRequests, asker.answer ?? decline);
  const send: Round['send'] = async (params, on) => {
    const reply = await attempt(exam, { ...asker, params: { ...asker.params, ...params } }, undefined, on);
    const taskId = taskIdIn(reply);
    if (taskId !== undefined) await attempt(exam, { method: 'tasks/cancel', params: { taskId } }, exam.patienceMs, on);
    return reply;
  };
  return { asked, retry: { inputResponses, requestState: asked.result?.requestState }, send };
}

/** Whether the server took a retry for good, where it could have refused it or asked the same again. */
const tookIt = (reply: Reply, { asked }: Round): boolean =>
  reply.result !== undefined && reply.result.isError !== true && !(asksAgain(reply) && keysOf(reply) === keysOf(asked));

const eachRound =
  (
    field: 'inputRequests' | 'requestState',
    judge: (round: Round, name: unknown, exam: CheckContext) => Promise<Verdict>,
  ) =>
  async (exam: CheckContext): Promise<Verdict> => {
    const verdicts = await eachUse(exam, await askers(exam, field), async (asker) => {
      const round = await firstRound(exam, asker);
      return round ? judge(round, asker.tool.name, exam) : INCONCLUSIVE;
    });
    return worstOf(verdicts, INCONCLUSIVE);
  };

function altered(state: string): string {
  const middle = Math.floor(state.length / 2);
  return state.slice(0, middle) + (state[middle] === '1' ? '2' : '1') + state.slice(middle + 1);
}

export const QUESTION_CHECKS: ActiveCheck[] = [
  {
    id: 'elicitation.refusal-handled',
    title: 'A declined or cancelled question is handled',
    level: 'MUST',
    spec: 'client/elicitation#error-handling',
    legacySpec: 'client/elicitation#response-actions',
    since: '2025-06-18',
    shouldUntil: '2025-06-18',
    declared: ['tools'],
    fix: 'Look at "action" before you read "content", and end the call with a result that says what happened.',
    async run(exam) {
      const asking = await callsThat(exam, 'asked a question', (each) => each.asked && succeeded(each));
      const crashed: Called[] = [];
      for (const answer of [decline, dismiss]) {
        const again = await eachUse(exam, asking, (each) => call(exam, { ...each, answer }));
        crashed.push(...again.filter(({ error }) => error?.code === -32603));
      }
      const offenders = crashed.map(({ tool }): [unknown, string] => [
        tool.name,
        'gave an internal error when its question was turned down',
      ]);
      return blame(offenders, { evidence: crashed[0]?.last.evidence }) ?? pass();
    },
  },
  {
    id: 'mrtr.tampering',
    title: 'Altered requestState is refused',
    ...MRTR,
    level: 'MUST',
    spec: REQUIREMENTS,
    fix: 'Seal the state with an HMAC or AEAD, and refuse it when that fails.',
    run: eachRound('requestState', async (round, name) => {
      const reply = await round.send({ ...round.retry, requestState: altered(String(round.retry.requestState)) });
      if (!tookIt(reply, round)) return pass();
      // It is a MUST only if the state matters, and that cannot be seen from outside.
      const message =
        'A retry with altered requestState went through. That is allowed only if the state decides nothing.';
      return warn(message, { evidence: reply.evidence, subjects: [String(name)] });
    }),
  },
  {
    id: 'mrtr.bound-to-request',
    title: "One call's requestState is refused on another",
    ...MRTR,
    spec: REQUIREMENTS,
    fix: 'Seal the method, the name and a digest of the arguments into the state, and compare them on the retry.',
    async run(exam) {
      const [one, other] = await askers(exam, 'requestState');
      if (!one || !other) return untested('It takes two tools that use requestState.', 'Allow two such tools.');
      const [theirs, round] = [await firstRound(exam, one), await firstRound(exam, other)];
      if (!theirs || !round) return INCONCLUSIVE;
      if (theirs.retry.requestState === round.retry.requestState) return skip('The state is the same for every call.');
      const reply = await round.send({ ...round.retry, requestState: theirs.retry.requestState });
      return tookIt(reply, round) ? wrongly("A retry with another tool's state", reply, other.tool.name) : pass();
    },
  },
  {
    id: 'mrtr.bound-to-caller',
    title: "One user's requestState is refused from another",
    ...MRTR,
    spec: REQUIREMENTS,
    transport: 'http',
    fix: "Seal the token's subject into the state, and compare it on the retry.",
    run: (exam) =>
      asOtherUser(exam, (other) =>
        eachRound('requestState', async (round, name) => {
          const reply = await round.send(round.retry, other);
          if (tookIt(reply, round)) return wrongly("A retry with another user's state", reply, name);
          return inconclusive(reply) ?? pass();
        })(exam),
      ),
  },
  {
    id: 'mrtr.any-connection',
    title: 'A retry works on another connection',
    ...MRTR,
    spec: 'basic#statelessness',
    transport: 'http',
    fix: 'Put all that the retry needs in requestState, or in a store that every replica can read.',
    run: eachRound('inputRequests', async ({ retry, send }, name, exam) => {
      const other = await exam.open({ bare: true });
      const reply = await send(retry, other).finally(() => other.close());
      return reply.error ? wrongly('A correct retry on a new connection', reply, name) : pass();
    }),
  },
  {
    id: 'mrtr.missing-answers',
    title: 'A missing answer is asked for again',
    ...MRTR,
    spec: ERRORS,
    fix: 'Return input_required again, not an error.',
    run: eachRound('inputRequests', async ({ retry, send }, name) => {
      const reply = await send({ ...retry, inputResponses: {} });
      return reply.error || reply.result?.isError ? wrongly('A retry with no answers', reply, name) : pass();
    }),
  },
  {
    id: 'mrtr.extra-answers',
    title: 'An answer that was not asked for is ignored',
    ...MRTR,
    spec: ERRORS,
    fix: 'Read only the keys that you asked with.',
    run: eachRound('inputRequests', async ({ retry, send }, name) => {
      const reply = await send({
        ...retry,
        inputResponses: { ...retry.inputResponses, 'mcprig-extra': { action: 'decline' } },
      });
      return reply.error ? wrongly('A retry with one answer too many', reply, name) : pass();
    }),
  },
  {
    id: 'mrtr.invalid-answers',
    title: 'A malformed answer is not taken for an answer',
    ...MRTR,
    spec: ERRORS,
    fix: 'Validate each answer, and refuse with -32602 or ask again.',
    run: eachRound('inputRequests', async (round, name, exam) => {
      exam.needMalformed();
      const inputResponses = Object.fromEntries(Object.keys(round.retry.inputResponses).map((key) => [key, 7]));
      const reply = await round.send({ ...round.retry, inputResponses });
      return tookIt(reply, round) ? wrongly('A retry whose answers are numbers', reply, name) : pass();
    }),
  },
];
