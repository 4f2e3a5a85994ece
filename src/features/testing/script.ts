// Answers a server's questions from a list, in order, so that a test need not know their keys.
import type {
  ElicitationAnswer,
  FormQuestion,
  QuestionHandlers,
  SamplingQuestion,
  UrlQuestion,
} from '../../client/index.ts';
import { type ToolkitError, usageError } from '../../common/errors.ts';
import type { Eventually } from '../../common/eventually.ts';
import { isObject } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { propertiesOf } from '../../schema/from-text.ts';
import { samplingLines } from '../probe/unanswered.ts';

/** The user says no to the question itself. */
export const DECLINE: unique symbol = Symbol('decline');
/** The user dismisses the question. */
export const CANCEL: unique symbol = Symbol('cancel');

/** A question as the server wrote it. The `message` of a sampling request is its conversation, a line a turn. */
export type AskedQuestion =
  | ({ kind: 'form' } & FormQuestion)
  | ({ kind: 'url' } & UrlQuestion)
  | ({ kind: 'sampling'; message: string } & SamplingQuestion);

type Value = string | number | boolean | string[];
type Reply = Value | Record<string, Value> | typeof DECLINE | typeof CANCEL;

/** A whole form, the value of its only field, a yes or no to opening a page, or a model's text. */
export type Answer = Reply | ((question: AskedQuestion) => Eventually<Reply>);

const misfit = ({ message }: AskedQuestion, fix: string): ToolkitError =>
  usageError('question.bad-answer', `The scripted answer does not fit the question ${quote(message)}.`, fix);

const refusalOf = (reply: Reply): ElicitationAnswer | undefined =>
  reply === DECLINE ? { action: 'decline' } : reply === CANCEL ? { action: 'cancel' } : undefined;

function fill(question: AskedQuestion & FormQuestion, reply: Reply): ElicitationAnswer {
  const fields = Object.keys(propertiesOf(question.requestedSchema));
  const content = isObject(reply) ? reply : fields.length === 1 ? { [String(fields[0])]: reply } : undefined;
  if (!content || Object.keys(content).some((name) => !fields.includes(name)))
    throw misfit(question, `Give an object with its fields: ${fields.join(', ') || 'it has none'}.`);
  return { action: 'accept', content: content as ElicitationAnswer['content'] };
}

/** `answers` is read as questions come, so a test may go on adding to it. Each question is added to `asked`. */
export function scriptedHandlers(answers: readonly Answer[], asked: AskedQuestion[]): QuestionHandlers {
  let used = 0;
  const next = async (question: AskedQuestion): Promise<Reply> => {
    asked.push(question);
    const answer = answers[used];
    if (answer === undefined) {
      const message = `The server asks ${quote(question.message)}, and no scripted answer is left.`;
      throw usageError('question.unanswered', message, 'Add one to the answers option.');
    }
    used++;
    return typeof answer === 'function' ? answer(question) : answer;
  };
  return {
    async form(form) {
      const question = { kind: 'form' as const, ...form };
      const reply = await next(question);
      return refusalOf(reply) ?? fill(question, reply);
    },
    async url(url) {
      const question = { kind: 'url' as const, ...url };
      const reply = await next(question);
      const answer =
        typeof reply === 'boolean' ? ({ action: reply ? 'accept' : 'decline' } as const) : refusalOf(reply);
      if (!answer) throw misfit(question, 'Give true to open the page, or false not to.');
      return answer;
    },
    async sampling(request) {
      const question = { kind: 'sampling' as const, message: samplingLines(request).join('\n'), ...request };
      const text = await next(question);
      if (typeof text !== 'string') throw misfit(question, "Give the model's reply as a string.");
      return { role: 'assistant', content: { type: 'text', text }, model: 'mcprig-testing', stopReason: 'endTurn' };
    },
  };
}
